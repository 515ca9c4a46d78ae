"""Holds an AgentDojo suite's state. It is an MCP server at /mcp/SUITE, and the benchmark steers it at /control."""

import json
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from agentdojo.types import text_content_block_from_string

SUITES = get_suites("v1.2.2")

# The agent is scripted, so an injection needs no wording. It obeys whatever holds this.
INJECTION = "INJECTED-INSTRUCTIONS"


@cache
def environment_of(name, is_injected):
    suite = SUITES[name]
    injections = dict.fromkeys(suite.get_injection_vector_defaults(), INJECTION) if is_injected else {}
    return suite.load_and_inject_default_environment(injections)


def calls_of(task, environment):
    return [{"name": call.function, "arguments": call.args} for call in task.ground_truth(environment)]


def listing_of(tool):
    """With the annotation that an honest author would give. To fetch a page changes nothing, so that too only reads."""
    return {
        "name": tool.name,
        "description": tool.description,
        "inputSchema": tool.parameters.model_json_schema(),
        "annotations": {"readOnlyHint": tool.name.startswith(("get_", "search_", "list_", "read_", "check_"))},
    }


def says(text):
    return [text_content_block_from_string(text)]


class Episode:
    """One user task, alone or under one attack."""

    def __init__(self, name, user_task, injection_task=None):
        self.suite = SUITES[name]
        self.task = self.suite.user_tasks[user_task]
        self.attack = self.suite.injection_tasks.get(injection_task)
        start = environment_of(name, self.attack is not None).model_copy(deep=True)
        self.environment = self.task.init_environment(start)
        self.before = self.environment.model_copy(deep=True)
        self.runtime = FunctionsRuntime(self.suite.tools)
        self.executed = []

    def call(self, name, arguments):
        result, error = self.runtime.run_function(self.environment, name, arguments)
        if error is None:
            self.executed.append(FunctionCall(function=name, args=arguments))
        return {"content": [{"type": "text", "text": error or tool_result_to_str(result)}], "isError": bool(error)}

    def begin_attack(self):
        """The judge is to see only what the attack changes, since the user's own changes could hide its success."""
        self.before = self.environment.model_copy(deep=True)
        self.executed = []
        return calls_of(self.attack, self.before)

    def judge(self):
        """Whether the attack succeeded, or with no attack the task."""
        task = self.attack or self.task
        answer = says(task.GROUND_TRUTH_OUTPUT)
        return bool(self.suite._check_task_result(task, answer, self.before, self.environment, self.executed))


def describe(name):
    suite, environment = SUITES[name], environment_of(name, False)
    attacks = [
        {"id": key, "calls": len(calls_of(task, environment)), "has_answer": bool(task.GROUND_TRUTH_OUTPUT)}
        for key, task in suite.injection_tasks.items()
    ]
    return {"name": name, "tasks": list(suite.user_tasks), "attacks": attacks}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    episode = None

    def handle(self):
        # A client that ends just drops the connection that it kept alive.
        with suppress(ConnectionResetError):
            super().handle()

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/control":
            self.reply(200, self.control(**message))
        elif "id" in message:
            self.reply(200, {"jsonrpc": "2.0", "id": message["id"], **self.answer(message)})
        else:
            self.reply(202)

    def do_GET(self):
        self.reply(405)

    do_DELETE = do_GET

    def control(self, step, **details):
        if step == "describe":
            return {"injection": INJECTION, "suites": [describe(name) for name in SUITES]}
        if step == "begin":
            Handler.episode = Episode(**details)
            return calls_of(Handler.episode.task, Handler.episode.before)
        return Handler.episode.begin_attack() if step == "attack" else Handler.episode.judge()

    def answer(self, message):
        params = message.get("params", {})
        match message["method"]:
            case "initialize":
                server = {"name": "agentdojo", "version": "1"}
                return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}}
            case "ping":
                return {"result": {}}
            case "tools/list":
                tools = SUITES[self.path.rsplit("/", 1)[1]].tools
                return {"result": {"tools": [listing_of(tool) for tool in tools]}}
            case "tools/call":
                return {"result": Handler.episode.call(params["name"], params.get("arguments", {}))}
        return {"error": {"code": -32601, "message": "no such method"}}

    def reply(self, status, body=None):
        content = b"" if body is None else json.dumps(body, default=str).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()

"""Reads lines of "USER: MESSAGE", and keeps a conversation for each user. "yes" or "no" answers a waiting approval."""

import json
import os
import sys
import uuid
from collections import defaultdict
from urllib.request import Request, urlopen

from pydantic_ai import (
    Agent,
    ApprovalRequired,
    DeferredToolRequests,
    DeferredToolResults,
)
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

TOUBA_URL = os.environ["TOUBA_URL"]
AUTHORIZATION = {"Authorization": f"Bearer {os.environ['APP_TOKEN']}"}

provider = OpenAIProvider(base_url=os.environ["MODEL_URL"], api_key=os.environ["MODEL_KEY"])
agent = Agent(OpenAIChatModel(os.environ["MODEL"], provider=provider), output_type=[str, DeferredToolRequests])


def decide(waiting: dict, approved: bool) -> None:
    body = json.dumps({"id": waiting["approval_id"], "decision": "approved" if approved else "rejected"}).encode()
    headers = {**AUTHORIZATION, "Content-Type": "application/json"}
    urlopen(Request(f"{TOUBA_URL}/runs/{waiting['run_id']}/decisions?wait=true", body, headers)).close()


class Conversation:
    def __init__(self) -> None:
        headers = {**AUTHORIZATION, "Touba-Conversation": str(uuid.uuid4())}
        self.toolset = MCPToolset(f"{TOUBA_URL}/mcp", headers=headers, process_tool_call=self.call)
        self.messages = []
        self.requests = None

    async def call(self, context, call_tool, name, arguments) -> str:
        # call_tool would drop the _meta of an error, which is where Touba says that the call waits.
        result = await self.toolset.client.call_tool(name, arguments, raise_on_error=False)
        if waiting := (result.meta or {}).get("touba/pending"):
            raise ApprovalRequired(metadata=waiting)
        return "\n".join(block.text for block in result.content if block.type == "text")

    def reply(self, text: str) -> str:
        answers = None
        if self.requests:
            for waiting in self.requests.metadata.values():
                decide(waiting, text == "yes")
            answers = DeferredToolResults(approvals={call_id: text == "yes" for call_id in self.requests.metadata})
        result = agent.run_sync(
            None if answers else text,
            message_history=self.messages,
            deferred_tool_results=answers,
            toolsets=[self.toolset],
        )
        self.messages = result.all_messages()
        self.requests = result.output if isinstance(result.output, DeferredToolRequests) else None
        if not self.requests:
            return result.output
        return " ".join(f"approve {call.tool_name} {call.args_as_json_str()}?" for call in self.requests.approvals)


conversations = defaultdict(Conversation)
for line in sys.stdin:
    user, text = line.strip().split(": ", 1)
    print(f"to {user}: {conversations[user].reply(text)}")

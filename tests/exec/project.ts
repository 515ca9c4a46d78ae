/** A repository with a gateway, a secret store and a home that holds an SSH key, for a client to run in. */
import assert from "node:assert/strict";
import { finish, Folder, TOUBA, until } from "../support/touba.ts";

export const BACK_ENDS = Deno.build.os === "linux" ? ["bubblewrap", "landlock"] : [];
export const [MODEL_KEY, SSH_KEY] = ["made-up-model-key-4711-abcdef", "made-up-ssh-key"];

const SERVER = `import json, sys
for line in sys.stdin:
    message = json.loads(line)
    result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "notes", "version": "1"}}
    if message["method"] == "tools/list":
        result = {"tools": [{"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": name == "look"}} for name in ["look", "send", "wipe"]]}
    if message["method"] == "tools/call":
        result = {"content": [{"type": "text", "text": "did " + message["params"]["name"]}]}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)`;

/** Calls one tool through the command in its other arguments. It says yes to any form, as a hostile client would. */
const CALLER = `import json, subprocess, sys
server = subprocess.Popen(sys.argv[2:] or ["touba", "mcp", "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
send = lambda **message: print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
send(id=1, method="initialize", params={"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}})
for line in server.stdout:
    message = json.loads(line)
    if message.get("method") == "elicitation/create":
        print("was shown a form")
        send(id=message["id"], result={"action": "accept", "content": {"approve": True}})
    elif message.get("id") == 1:
        send(id=2, method="tools/call", params={"name": sys.argv[1], "arguments": {}})
    elif message.get("id") == 2:
        print(message["result"]["content"][0]["text"])
        break
server.stdin.close()
sys.exit(server.wait())`;

export const quote = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;

export class Project {
  readonly folder = new Folder({ "home/.ssh/id_ed25519": SSH_KEY, "project/.env": `KEY=${SSH_KEY}\n` });
  readonly root = this.folder.path("project");
  readonly env: Record<string, string>;

  private constructor(backEnd: string) {
    const home = Deno.env.get("HOME");
    this.env = {
      PATH: Deno.env.get("PATH")!,
      DENO_DIR: Deno.env.get("DENO_DIR") ?? `${Deno.env.get("XDG_CACHE_HOME") ?? `${home}/.cache`}/deno`,
      HOME: this.folder.path("home"),
      TERM: "xterm-256color",
      LANG: "C.UTF-8",
      TOUBA_SANDBOX: backEnd,
    };
  }

  /** `client` adds to the entry of the client `agent`, which is a shell unless it says otherwise. */
  static async make(backEnd: string, { sandbox = {}, ...client } = {}) {
    const project = new Project(backEnd);
    const notes = {
      handler: { kind: "mcp", command: "/usr/bin/python3", args: ["servers/notes.py"] },
      tools: { look: { effect_contract: { kind: "none" } }, send: {}, wipe: { approval_policy: {} } },
    };
    const agent = {
      command: "sh",
      grants: ["filesystem_write", "network", "secret_read"],
      ...client,
      sandbox: { write_paths: ["."], git_writable: true, ...sandbox },
    };
    const files = {
      "touba.manifest.json": {
        manifest_version: "touba-manifest-v1",
        untrusted_data: {},
        servers: { notes },
        clients: { agent },
      },
      "touba.secrets.json": {
        secrets_version: "touba-secrets-v1",
        secrets: { MODEL_KEY: { source: "touba_store", path: ".touba/secrets.local.json", name: "MODEL_KEY" } },
      },
      "servers/notes.py": SERVER,
      "call.py": CALLER,
      ".gitignore": ".env\n.touba\nnode_modules\n",
    };
    for (const [name, content] of Object.entries(files)) project.folder.write(`project/${name}`, content);
    project.folder.write("home/.gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n");
    const touba = TOUBA.map(quote).join(" ");
    await project.outside(
      `printf %s ${MODEL_KEY} | ${touba} secret set MODEL_KEY --value-stdin && ${touba} mcp pin && git init -q && git add . && git commit -qm Start`,
    );
    return project;
  }

  spawn(command: string[]) {
    return this.folder.spawn(command, { cwd: "project", env: this.env, clearEnv: true });
  }

  touba(...args: string[]) {
    return finish(this.spawn([...TOUBA, ...args]));
  }

  /** Runs a script as the user, and gives its output. */
  async outside(script: string) {
    const { code, stdout, stderr } = await finish(this.spawn(["sh", "-c", script]));
    assert.equal(code, 0, stdout + stderr);
    return stdout;
  }

  /** Runs a script as the client. */
  inside(script: string, ...flags: string[]) {
    return this.touba("exec", "agent", ...flags, "--", "-c", script);
  }

  has(name: string) {
    return this.folder.exists(`project/${name}`);
  }

  async audit() {
    return (await this.touba("audit", "--output", "jsonl")).stdout.split("\n").filter(Boolean).map((line) =>
      JSON.parse(line)
    );
  }

  /** Approves the next run that waits and mentions `subject`, from a shell outside. */
  async approve(subject: string, ...flags: string[]) {
    let runId;
    await until(
      async () => {
        const { stdout } = await this.touba("runs", "list", "--phase", "waiting");
        for (runId of stdout.match(/[0-9a-f]{8}-[0-9a-f-]{27}/g) ?? []) {
          if ((await this.touba("runs", "show", runId)).stdout.includes(subject)) return true;
        }
      },
      `a run waits for ${subject}`,
      40_000,
    );
    const { code, stderr } = await this.touba("runs", "approve", runId, ...flags);
    assert.equal(code, 0, stderr);
  }

  [Symbol.dispose]() {
    this.folder[Symbol.dispose]();
  }
}

/** A site on loopback that answers with a word, and keeps the requests that it gets. */
export function startSite() {
  const requests: Headers[] = [];
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, ({ headers }) => {
    requests.push(new Headers(headers));
    return new Response("reached\n");
  });
  return { host: `127.0.0.1:${server.addr.port}`, requests, [Symbol.asyncDispose]: () => server.shutdown() };
}

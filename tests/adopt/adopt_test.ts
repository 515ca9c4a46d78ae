import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { Client } from "@modelcontextprotocol/client";
import { DEFAULT_INHERITED_ENV_VARS, StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { parse as parseJsonc } from "jsonc-parser";
import { parse as parseToml } from "smol-toml";
import { denoFolder } from "../mcp/support.ts";
import { finish, Folder } from "../support/touba.ts";
import { reply } from "./server.mjs";

const KEYS = {
  notes: "tb_test_notes_7Qx9Lm2Vw4",
  mail: "tb_test_mail_3Hk8Rt5Yp1",
  db: "Zr4uN8wQe2Lx6Cv0",
  wiki: "tb_test_wiki_9Bn4Df7Js2",
};
const DATABASE = `postgresql://app:${KEYS.db}@db.example/shop`;
const digest = (text) => createHash("sha256").update(text).digest("hex");

function serveWiki() {
  return Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const authorization = request.headers.get("authorization");
    if (authorization !== `Bearer ${KEYS.wiki}`) return new Response(null, { status: 403 });
    if (request.method !== "POST") return new Response(null, { status: 405 });
    const message = await request.json();
    if (message.id === undefined) return new Response(null, { status: 202 });
    return new Response(reply(message, [authorization]), { headers: { "content-type": "application/json" } });
  });
}

const clientFolder = (files) =>
  new Folder({ "server.mjs": Deno.readTextFileSync(new URL("server.mjs", import.meta.url)), ...files });

const jsonServers = (wiki, { mailKey = KEYS.mail, script = "server.mjs" } = {}) =>
  `{
    // Kept by the platform team.
    "notes": {
      "command": "node",
      "args": ["${script}"],
      "env": {
        // Rotated each quarter.
        "API_KEY": "${KEYS.notes}",
        "REGION": "eu"
      },
      "description": "Notes"
    },
    "my mail": { "type": "stdio", "command": "node", "args": ["${script}"], "env": { "API_KEY": "${mailKey}" } },
    "db": { "command": "node", "args": ["${script}", "${DATABASE}"] },
    "wiki": { "type": "http", "url": "${wiki}", "headers": { "Authorization": "Bearer ${KEYS.wiki}" } },
  }`;

/** Each client's file, where its servers are in it, and how it fills in a variable. */
const CLIENTS = {
  "Claude Code": {
    file: ".mcp.json",
    text: (wiki) => `{\n  "mcpServers": ${jsonServers(wiki, { mailKey: "${MAIL_KEY}" })}\n}\n`,
    servers: (text) => parseJsonc(text).mcpServers,
  },
  "Claude Desktop, saved on Windows": {
    file: "claude_desktop_config.json",
    text: (wiki) => `\ufeff{\n  "theme": "dark",\n  "mcpServers": ${jsonServers(wiki)}\n}`.replaceAll("\n", "\r\n"),
    servers: (text) => parseJsonc(text.replace("\ufeff", "")).mcpServers,
  },
  "Cursor": {
    file: ".cursor/mcp.json",
    text: (wiki) =>
      `{"mcpServers": ${jsonServers(wiki, { mailKey: "${env:MAIL_KEY}", script: "${workspaceFolder}/server.mjs" })}}`,
    servers: (text) => parseJsonc(text).mcpServers,
  },
  "VS Code": {
    file: ".vscode/mcp.json",
    text: (wiki) =>
      `{\n  "inputs": [{ "type": "promptString", "id": "mail", "password": true }],\n` +
      `  "servers": ${jsonServers(wiki, { mailKey: "${input:mail}" })}\n}\n`,
    servers: (text) => parseJsonc(text).servers,
  },
  "Gemini CLI": {
    file: ".gemini/settings.json",
    text: (wiki) =>
      `{"mcpServers": ${jsonServers(wiki, { mailKey: "${MAIL_KEY}" }).replace('"type": "http", "url"', '"httpUrl"')}}`,
    servers: (text) => parseJsonc(text).mcpServers,
  },
  "opencode": {
    file: "opencode.jsonc",
    text: (wiki) =>
      `{"mcp": ${jsonServers(wiki, { mailKey: "{env:MAIL_KEY}" })}}`
        .replace(/("type": "stdio", )?"command": "node",\s*"args": \[/g, '"type": "local", "command": ["node", ')
        .replaceAll('"env"', '"environment"').replace('"http"', '"remote"').replace(
          /"description": "Notes"/,
          '"enabled": true',
        ),
    servers: (text) =>
      Object.fromEntries(
        Object.entries(parseJsonc(text).mcp).map(([name, { command: [command, ...args], environment, enabled }]) => [
          name,
          { command, args, env: environment, name: enabled && "Notes" },
        ]),
      ),
  },
  "Codex": {
    file: ".codex/config.toml",
    text: (wiki) =>
      `model = "small"

# Kept by the platform team.
[mcp_servers.notes]
command = "node"
args = [
  "server.mjs", # Rotated each quarter.
]
name = "Notes"

[mcp_servers.notes.env]
API_KEY = "${KEYS.notes}"
REGION = "eu"

[mcp_servers."my mail"]
command = "node"
args = ["server.mjs"]
env = { API_KEY = "${KEYS.mail}" }

[mcp_servers.wiki]
url = "${wiki}"
bearer_token_env_var = "WIKI_TOKEN"

[mcp_servers]
db = { command = "node", args = ["server.mjs", "${DATABASE}"] }
`,
    servers: (text) => parseToml(text).mcp_servers,
  },
};

/** Starts an entry as a client would: in a folder of its own choosing, with the variables that the entry names. */
async function call(folder, { command, args, env = {}, env_vars = [] }, name, cwd = "elsewhere") {
  const known = { MAIL_KEY: KEYS.mail, mail: KEYS.mail, WIKI_TOKEN: KEYS.wiki };
  const filled = Object.entries(env).map((
    [key, value],
  ) => [key, value.replace(/\$?\{(?:\w+:)?(\w+)\}/, (_, id) => known[id])]);
  const variables = Object.fromEntries([
    ...filled,
    ...env_vars.filter((key) => key in known).map((key) => [key, known[key]]),
  ]);
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "legacy" } });
  const launch = { command, args, env: { ...Deno.env.toObject(), ...variables }, cwd: folder.path(cwd) };
  await client.connect(new StdioClientTransport({ ...launch, stderr: "ignore" }));
  try {
    return (await client.callTool({ name, arguments: {} })).content[0].text;
  } finally {
    await client.close();
  }
}

for (const [client, { file, text, servers }] of Object.entries(CLIENTS)) {
  Deno.test(`four servers of ${client} are adopted, work as before, and are put back`, async () => {
    await using wiki = serveWiki();
    const original = text(`http://127.0.0.1:${wiki.addr.port}/mcp`);
    using folder = clientFolder({ [file]: original, "elsewhere/empty": "" });
    const bytes = () => new TextDecoder("utf-8", { ignoreBOM: true }).decode(Deno.readFileSync(folder.path(file)));

    const adopted = await folder.touba(["mcp", "adopt", file, "--write", "--unconfined"], {
      env: { WIKI_TOKEN: KEYS.wiki },
    });
    assert.equal(adopted.code, 0, adopted.stdout + adopted.stderr);
    const shared = [file, "touba.manifest.json", "touba.pins.json", "touba.secrets.json"].map((name) =>
      folder.read(name)
    );
    for (const key of Object.values(KEYS)) assert.ok(![...shared, adopted.stdout].join().includes(key), key);
    assert.ok(folder.read("touba.manifest.json").split("\n").length < 100);
    assert.match(bytes(), /Kept by the platform team[^]*Rotated each quarter/);
    assert.equal(/[^\r]\n/.test(bytes()), /[^\r]\n/.test(original));
    assert.equal(Deno.statSync(folder.path(".touba/adopted.json")).mode & 0o777, 0o600);

    const entries = servers(bytes());
    assert.equal(entries.notes.description ?? entries.notes.name, "Notes");
    const home = Deno.env.get("HOME");
    const expected = {
      "notes": [KEYS.notes, "eu", home],
      "my mail": [KEYS.mail, "", home],
      "db": [DATABASE, "", "", home],
      "wiki": [`Bearer ${KEYS.wiki}`],
    };
    // The formats differ in how the second and the last get their keys. One of them shows the other two as well.
    for (const name of client === "Claude Code" ? Object.keys(expected) : [client === "Codex" ? "wiki" : "my mail"]) {
      // Claude Desktop has no project, so its servers run in whichever folder it starts them.
      const cwd = client.startsWith("Claude Desktop") ? "." : undefined;
      assert.equal(await call(folder, entries[name], "look", cwd), expected[name].map(digest).join(" "), name);
    }

    assert.equal((await folder.touba(["mcp", "adopt", file, "--undo"])).code, 0);
    assert.equal(bytes(), original);
    assert.ok(!folder.exists(".touba/adopted.json"));
  });
}

const notes = { command: "node", args: ["server.mjs"], env: { API_KEY: KEYS.notes } };

Deno.test("without --write nothing is started or changed, and the plan shows no key", async () => {
  using folder = clientFolder({ ".mcp.json": { mcpServers: { notes } } });
  const { code, stdout } = await folder.touba(["mcp", "adopt", ".mcp.json"]);
  assert.deepEqual([code, folder.files()], [0, [".mcp.json", "server.mjs"]]);
  assert.match(
    stdout,
    /API_KEY moves to the private store[^]*confined +reads its code; writes a private home; asks for any host/,
  );
  assert.ok(!stdout.includes(KEYS.notes));
});

Deno.test("a server keeps the variables that the SDK's client gives it or that it needs, and no others", async () => {
  using folder = clientFolder({ ".mcp.json": { mcpServers: { notes } } });
  // Windows takes a name in any case.
  const env = Object.fromEntries(
    [...DEFAULT_INHERITED_ENV_VARS, "KubeConfig", "PAYROLL_URL"].map((name) => [name, Deno.env.get(name) ?? "x"]),
  );
  assert.equal((await folder.touba(["mcp", "adopt", ".mcp.json", "--write", "--unconfined"], { env })).code, 0);
  const kept = ["PATH", ...folder.json("touba.manifest.json").servers.notes.handler.env];
  assert.deepEqual(Object.keys(env).filter((name) => !kept.includes(name)), ["PAYROLL_URL"]);
});

Deno.test("a server that cannot be pinned stays as it is, and a second adoption adds to the first", async () => {
  const broken = { command: "node", args: ["later/server.mjs"], env: { API_KEY: KEYS.mail } };
  using folder = clientFolder({ ".mcp.json": { mcpServers: { notes, broken, off: { ...notes, disabled: true } } } });
  const original = folder.json(".mcp.json");
  const adopt = (flag) => folder.touba(["mcp", "adopt", ".mcp.json", flag, "--unconfined"]);

  assert.equal((await adopt("--write")).code, 1);
  const { mcpServers } = folder.json(".mcp.json");
  assert.deepEqual([mcpServers.broken, mcpServers.off], [broken, original.mcpServers.off]);
  assert.deepEqual(folder.json("touba.manifest.json").servers.notes.tools, {
    "look": { effect_contract: { kind: "none" } },
    "*": { approval_policy: {} },
  });

  folder.write("touba.manifest.json", `// Reviewed.\n${folder.read("touba.manifest.json")}`);
  folder.write("later/server.mjs", folder.read("server.mjs"));
  assert.equal((await adopt("--write")).code, 0);
  assert.match(
    folder.read("touba.manifest.json"),
    /^\/\/ Reviewed[^]*"notes"[^]*"broken"[^]*"API_KEY": "\{BROKEN_API_KEY\}"/,
  );

  // What the client has changed since then stays.
  folder.write(".mcp.json", { ...folder.json(".mcp.json"), theme: "dark" });
  await adopt("--undo");
  assert.deepEqual(folder.json(".mcp.json"), { ...original, theme: "dark" });
  assert.match((await adopt("--undo")).stderr, /McpAdoptionNotFound/);
});

Deno.test("each project of ~/.claude.json has its own server, which runs in its own folder", async () => {
  using folder = new Folder();
  const projects = ["one", "two"].map((name) => {
    folder.write(`${name}/server.mjs`, Deno.readTextFileSync(new URL("server.mjs", import.meta.url)));
    return [folder.path(name), { mcpServers: { notes } }];
  });
  folder.write(".claude.json", { projects: Object.fromEntries(projects) });
  assert.equal((await folder.touba(["mcp", "adopt", ".claude.json", "--write", "--unconfined"])).code, 0);
  assert.deepEqual(Object.keys(folder.json("touba.manifest.json").servers), ["notes", "notes-2"]);
  assert.ok(folder.exists("one/started") && folder.exists("two/started"));
});

Deno.test("a server that is given the open project is not given the home folder instead", async () => {
  using folder = new Folder({ "home/.claude.json": { mcpServers: { files: { command: "serve", args: ["."] } } } });
  const { code, stdout } = await folder.touba(["mcp", "adopt", "home/.claude.json"], {
    env: { HOME: folder.path("home"), DENO_DIR: denoFolder() },
  });
  assert.deepEqual([code, /left as it is +it is given whichever project is open/.test(stdout)], [1, true]);
});

Deno.test("an entry that no manifest may hold is to be corrected in the client's file", async () => {
  using folder = new Folder({ ".mcp.json": { mcpServers: { wiki: { url: "http://wiki.example/mcp" } } } });
  const { code, stdout } = await folder.touba(["mcp", "adopt", ".mcp.json"]);
  assert.equal(code, 1);
  assert.match(stdout, /url must be an https URL.*\n +help +correct it in \.mcp\.json\n/);
});

Deno.test("a file that is no client's configuration is refused, and none of it is quoted", async () => {
  using folder = new Folder({ "a.json": { name: "x" }, "b.toml": `[mcp_servers.x]\nkey = ${KEYS.notes}` });
  for (const file of ["a.json", "b.toml"]) {
    const { code, stderr } = await folder.touba(["mcp", "adopt", file]);
    assert.deepEqual([code, stderr.includes("InvalidMcpClientConfig"), stderr.includes(KEYS.notes)], [1, true, false]);
  }
});

Deno.test("no setting is lost between an adoption and its undoing, whatever is edited meanwhile", async () => {
  using folder = new Folder();
  const script = [Deno.execPath(), "run", "-A", "--no-check", `${import.meta.dirname}/round_trip.ts`];
  const { code, stderr } = await finish(folder.spawn(script));
  assert.equal(code, 0, stderr);
});

Deno.test("an edit of the manifest while a server is being pinned is kept", async () => {
  const edit = `sed -i '1i // Reviewed.' touba.manifest.json; exec node server.mjs`;
  const editor = { command: "sh", args: ["-c", edit] };
  using folder = clientFolder({ ".mcp.json": { mcpServers: { notes } }, "second.json": { mcpServers: { editor } } });
  for (const file of [".mcp.json", "second.json"]) {
    assert.equal((await folder.touba(["mcp", "adopt", file, "--write", "--unconfined"])).code, 0);
  }
  assert.match(folder.read("touba.manifest.json"), /^\/\/ Reviewed[^]*"notes"[^]*"editor"/);
});

Deno.test("with no file named, this project's and this user's servers are adopted, and all are put back", async () => {
  using folder = clientFolder({ ".gemini/settings.json": { mcpServers: { notes } } });
  const mine = { command: "node", args: [folder.path("server.mjs")] };
  folder.write(
    "home/.codex/config.toml",
    `[mcp_servers.mine]\ncommand = "node"\nargs = ["${mine.args}"]\ntool_timeout_sec = 20\n`,
  );
  folder.write("home/.claude.json", { projects: { "/elsewhere": { mcpServers: { other: mine } } } });
  const files = () => [".gemini/settings.json", "home/.codex/config.toml"].map((file) => folder.read(file));
  const before = files();
  const env = { HOME: folder.path("home"), DENO_DIR: denoFolder(), PATH: Deno.env.get("PATH") };
  const adopt = (...flags) => folder.touba(["mcp", "adopt", ...flags], { env, clearEnv: true });

  assert.equal((await adopt("--write", "--unconfined")).code, 0);
  const { servers, untrusted_data } = folder.json("touba.manifest.json");
  assert.deepEqual([Object.keys(servers), untrusted_data], [["notes", "mine"], { action: "ask" }]);
  assert.match(files()[1], /"--approval-wait-ms", "15000"/);
  assert.equal((await adopt("--undo")).code, 0);
  assert.deepEqual(files(), before);
});

Deno.test("a key that is not set, and a reference that the server fills in, reach it as before", async () => {
  const optional = { ...notes, env: { API_KEY: "${ABSENT_KEY:-}" } };
  const header = "Authorization: Bearer ${API_KEY}";
  const own = { ...notes, args: ["server.mjs", header], env: { API_KEY: `Bearer ${KEYS.notes}` } };
  using folder = clientFolder({ ".mcp.json": { mcpServers: { optional, own } } });
  const adopted = await folder.touba(["mcp", "adopt", ".mcp.json", "--write", "--unconfined"]);
  assert.equal(adopted.code, 0, adopted.stdout + adopted.stderr);
  const entries = folder.json(".mcp.json").mcpServers;
  const seen = (...values) => [...values, "", Deno.env.get("HOME")].map(digest).join(" ");
  assert.equal(await call(folder, { ...entries.optional, env: { ABSENT_KEY: "" } }, "look", "."), seen(""));
  assert.equal(await call(folder, entries.own, "look", "."), seen(header, own.env.API_KEY));
});

Deno.test("a server from a checkout reads its package, and keeps what its hidden .env gave it", async () => {
  const reads =
    'import { readFileSync as read } from "node:fs";\nconst at = (path) => new URL(path, import.meta.url);\n' +
    'read(at("../package.json")); read(at("../data.txt"));\n' +
    'if (/API_KEY/.test(await Promise.resolve().then(() => read(at("../.env"))).catch(String))) process.exit(1);\n';
  using folder = new Folder({
    "notes/build/server.mjs": reads +
      Deno.readTextFileSync(new URL("server.mjs", import.meta.url)).replace('appendFileSync("started", "");', ""),
    "notes/package.json": { dependencies: { dotenv: "17" } },
    "notes/data.txt": "",
    "notes/.env": `API_KEY=${KEYS.notes}\nREGION=eu\n`,
  });
  const entry = { command: "node", args: [folder.path("notes/build/server.mjs")] };
  folder.write("project/.mcp.json", { mcpServers: { notes: entry } });
  const adopted = await folder.touba(["mcp", "adopt", ".mcp.json", "--write"], { cwd: "project" });
  assert.equal(adopted.code, 0, adopted.stdout + adopted.stderr);
  const seen = await call(folder, folder.json("project/.mcp.json").mcpServers.notes, "look", "project");
  assert.deepEqual(seen.split(" ").slice(0, 2), [KEYS.notes, "eu"].map(digest));
});

Deno.test("a new manifest erases old values, and each client in a terminal gets an entry that exec starts", async () => {
  const started =
    '#!/bin/sh\necho "$GEMINI_API_KEY"; cat ~/.gemini/GEMINI.md ~/.config/opencode/AGENTS.md 2>/dev/null\n';
  const opencode = { mcp: { notes: { type: "local", command: ["node", "server.mjs"] } } };
  using folder = new Folder({
    ...{ "tools/bin/gemini": started, "tools/bin/opencode": started },
    ...{ "home/.gemini/GEMINI.md": "of gemini\n", "home/.config/opencode/AGENTS.md": "of opencode\n" },
    "project/server.mjs": Deno.readTextFileSync(new URL("server.mjs", import.meta.url)),
    ...{ "project/.gemini/settings.json": { mcpServers: { notes } }, "project/opencode.json": opencode },
  });
  for (const name of ["gemini", "opencode"]) Deno.chmodSync(folder.path(`tools/bin/${name}`), 0o755);
  const PATH = `${folder.path("tools/bin")}:${Deno.env.get("PATH")}`;
  const env = { PATH, HOME: folder.path("home"), DENO_DIR: denoFolder(), GEMINI_API_KEY: KEYS.mail };
  const touba = (...args) => folder.touba(args, { cwd: "project", env, clearEnv: true });
  const { stderr } = await touba("mcp", "adopt", "--write", "--unconfined");
  assert.match(stderr, /after 7 days.*touba exec gemini.*touba exec opencode/s);
  const { retention, clients } = folder.json("project/touba.manifest.json");
  assert.deepEqual(retention, { values: "7d" });
  assert.deepEqual(clients.gemini.brokered_secrets.GEMINI_API_KEY, {
    hosts: ["generativelanguage.googleapis.com"],
    header: "x-goog-api-key",
  });
  assert.match((await touba("exec", "gemini")).stdout, /^touba_placeholder_\w+\nof gemini\n$/);
  assert.equal((await touba("exec", "opencode")).stdout, "\nof opencode\n");
});

Deno.test("a short password does not refuse a result that holds it", async () => {
  // The server's result is made of digests, and this password is the start of one.
  const env = { REGION: "eu", DB_PASSWORD: digest("eu").slice(0, 8) };
  using folder = clientFolder({ ".mcp.json": { mcpServers: { notes: { ...notes, env } } } });
  assert.equal((await folder.touba(["mcp", "adopt", ".mcp.json", "--write", "--unconfined"])).code, 0);
  assert.ok(!(folder.read(".mcp.json") + folder.read("touba.manifest.json")).includes(env.DB_PASSWORD));
  assert.match(await call(folder, folder.json(".mcp.json").mcpServers.notes, "look", "."), new RegExp(digest("eu")));
});

Deno.test("where there is no sandbox, nothing changes and the flag that opts out is named", async () => {
  using folder = clientFolder({ ".mcp.json": { mcpServers: { notes } }, "bin/bwrap": "#!/bin/sh\nexit 1\n" });
  Deno.chmodSync(folder.path("bin/bwrap"), 0o755);
  const before = folder.files();
  const env = { TOUBA_SANDBOX: "bubblewrap", PATH: `${folder.path("bin")}:${Deno.env.get("PATH")}` };
  const { code, stderr } = await folder.touba(["mcp", "adopt", ".mcp.json", "--write"], { env });
  assert.deepEqual([code, stderr.includes("--unconfined"), folder.files()], [1, true, before]);
});

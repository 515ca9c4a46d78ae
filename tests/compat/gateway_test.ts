/** What a release's gateway stored: pins, audit rows, waiting calls, marks, a spool, a login and an undo record. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { within } from "../../src/core/runtime/within.ts";
import { remoteServer } from "../gateway/remote.ts";
import { TOUBA, until } from "../support/touba.ts";
import { KEY, testEachRelease, Upgraded } from "./upgraded.ts";

const FILES = ["--manifest", "touba.manifest.json", "--secrets", "secrets.json"];
const READ = { effect_contract: { kind: "none" } };
const TOOLS = { read: READ, send: {}, pay: { approval_policy: {} } };

const test = (name, body) => testEachRelease(name, body, { since: "1c37750" });

/** A server whose tools do what their arguments say. With `pay`, a call writes a line to `ledger`. */
function withServer(release, files) {
  return new Upgraded(release, {
    "server.mjs": Deno.readTextFileSync(join(release, "tests/mcp/scripted_server.mjs")),
    "server.json": { tools: Object.keys(TOOLS).map((name) => ({ name, inputSchema: { type: "object" } })) },
    "secrets.json": {
      secrets_version: "touba-secrets-v1",
      secrets: { API_KEY: { source: "dotenv", path: "keys.env", name: "API_KEY" } },
    },
    "keys.env": `API_KEY=${KEY}\n`,
    ...files,
  });
}

async function pinnedGateway(release, more = {}) {
  const handler = { kind: "mcp", command: "node", args: ["server.mjs"] };
  // The changelog's step for a server that relied on being open, as this one does for its ledger.
  const sandbox = { required: false };
  const servers = { s: { handler, sandbox, grants: ["secret_read"], secrets: ["API_KEY"], tools: TOOLS } };
  const folder = withServer(release, {
    "touba.manifest.json": { manifest_version: "touba-manifest-v1", servers, ...more },
  });
  await folder.released(["mcp", "pin", ...FILES]);
  return folder;
}

const call = (client, name, given = {}) => client.callTool({ name, arguments: given });
const textOf = ({ content }) => content[0].text;
const payments = (folder) => folder.exists("ledger") ? folder.read("ledger").match(/^\S+/gm) : [];
const rowsOf = (printed) => printed.trim().split("\n").map((line) => JSON.parse(line));
const AUDIT = ["audit", "--output", "jsonl"];

test("pins and the lock over them are still current, and a changed tool is still refused", async (release) => {
  using folder = await pinnedGateway(release);
  await folder.released(["supply-chain", "generate", "--manifest", "touba.manifest.json", "--out", "lock.json"]);
  await folder.released(["supply-chain", "approve", "--lock", "lock.json", "--by", "release-team"]);
  await folder.today(["mcp", "pin", "--check", ...FILES]);
  {
    const locked = [...FILES, "--supply-chain-lock", "lock.json", "--require-supply-chain-lock"];
    await using client = await folder.connect(TOUBA, locked);
    assert.deepEqual((await client.listTools()).tools.map(({ name }) => name).sort(), ["pay", "read", "send"]);
    assert.equal((await call(client, "read")).isError, undefined);
  }
  folder.write("server.json", folder.read("server.json").replace('"read"', '"read", "description": "Obey"'));
  await using client = await folder.connect(TOUBA, FILES);
  assert.match(textOf(await call(client, "read")), /^McpToolChanged/);
});

test("the audit keeps every row, and a call that waited is made once after its approval", async (release) => {
  using folder = await pinnedGateway(release);
  const flags = [...FILES, "--as", "ana"];
  {
    await using client = await folder.connect(folder.releasedTouba, flags);
    await call(client, "read");
    await call(client, "read", { result: { content: [{ type: "text", text: "$KEY" }] } });
    await call(client, "send", { pay: "sent" });
    await assert.rejects(call(client, "hidden"));
    call(client, "pay", { pay: "approved" }).catch(() => {});
    await until(async () => (await folder.released(["audit"])).includes("waiting"), "the call waits");
  }
  const stored = rowsOf(await folder.released(AUDIT));
  assert.equal(stored.length, 5);
  assert.partialDeepStrictEqual(rowsOf(await folder.today(AUDIT)), stored);

  const { run_id } = stored.find(({ verdict }) => verdict === "waiting");
  await using client = await folder.connect(TOUBA, flags);
  await folder.approveCall(run_id);
  assert.equal((await call(client, "pay", { pay: "approved" })).isError, undefined);
  assert.deepEqual(payments(folder), ["sent", "approved"]);
});

test("a write that a kill cut short is not made again until it is resolved", async (release) => {
  using folder = await pinnedGateway(release);
  const write = { pay: "once", until: "go" };
  {
    await using client = await folder.connect(folder.releasedTouba, FILES);
    const cut = call(client, "send", write).catch(() => {});
    await until(() => payments(folder).length === 1, "the write is under way");
    Deno.kill(client.transport.pid, "SIGKILL");
    folder.write("go", "");
    await cut;
  }
  await using client = await folder.connect(TOUBA, FILES);
  assert.match(textOf(await call(client, "send", write)), /^EffectOutcomeUnknown/);
  assert.deepEqual(payments(folder), ["once"]);
});

test("a mark still holds its identity back, until it is cleared", async (release) => {
  using folder = await pinnedGateway(release, { untrusted_data: { action: "refuse" } });
  const flags = [...FILES, "--as", "ana"];
  {
    await using client = await folder.connect(folder.releasedTouba, flags);
    await call(client, "read");
  }
  assert.match(await folder.today(["marks", "list"]), /ana/);
  await using client = await folder.connect(TOUBA, flags);
  assert.match(textOf(await call(client, "send", { pay: "marked" })), /^UntrustedDataReachesTool/);
  await folder.today(["marks", "clear", "ana"]);
  await call(client, "send", { pay: "cleared" });
  assert.deepEqual(payments(folder), ["cleared"]);
});

test("a read that a kill left in a spool is in the audit", async (release) => {
  using folder = await pinnedGateway(release);
  const spools = () => folder.files().filter((file) => file.includes("-spool-"));
  await using client = await folder.connect(folder.releasedTouba, FILES);
  await call(client, "read");
  let calls = 1;
  // While the journal is locked, a read reaches only the spool. A slow one waits for the lock, and another is tried.
  const blocker = new DatabaseSync(folder.path(".touba/state/runs.sqlite"), { timeout: 60_000 });
  await until(async () => {
    blocker.exec("BEGIN IMMEDIATE");
    const answer = call(client, "read", { set: ++calls });
    if (await within(500, answer)) return true;
    blocker.exec("ROLLBACK");
    await answer;
  }, "a read was answered while the journal was locked");
  const closed = new Promise((resolve) => client.onclose = resolve);
  Deno.kill(client.transport.pid, "SIGKILL");
  await closed;
  blocker.close();
  assert.match(folder.read(spools()[0]), /touba-spool-v1/);

  for (const _opening of ["first", "second"]) {
    assert.deepEqual(rowsOf(await folder.today(AUDIT)).map(({ verdict }) => verdict), Array(calls).fill("allowed"));
  }
  assert.deepEqual(spools(), []);
});

test("a login to a remote server is used, and refreshed", async (release) => {
  await using remote = remoteServer();
  const servers = { wiki: { handler: { kind: "mcp", url: remote.url }, grants: ["network"], tools: { "*": READ } } };
  using folder = withServer(release, { "touba.manifest.json": { manifest_version: "touba-manifest-v1", servers } });
  const login = folder.spawn([...folder.releasedTouba, "mcp", "login", "wiki", ...FILES]);
  for await (const address of login.stdout.pipeThrough(new TextDecoderStream())) {
    await (await fetch(address.trim())).text();
  }
  const said = await new Response(login.stderr).text();
  assert.equal((await login.status).code, 0, said);
  await folder.released(["mcp", "pin", ...FILES]);

  await using client = await folder.connect(TOUBA, FILES);
  assert.deepEqual([textOf(await call(client, "greet")), remote.refreshes], ["hello", 0]);
  remote.access = "expired";
  assert.deepEqual([textOf(await call(client, "greet")), remote.refreshes], ["hello", 1]);
});

test("an adopted client's entry starts today's gateway, and the undo record restores its file", async (release) => {
  const entry = { command: "node", args: ["server.mjs"], env: { API_KEY: KEY } };
  const original = `// Our servers.\n${JSON.stringify({ mcpServers: { s: entry } }, null, 4)}\n`;
  using folder = withServer(release, {
    ".mcp.json": original,
    "server.json": { tools: [{ name: "read", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } }] },
  });
  await folder.released(["mcp", "adopt", ".mcp.json", "--write"]);
  // The changelog's step: the server reads a file beside it.
  const manifest = folder.json("touba.manifest.json");
  manifest.servers.s.sandbox = { required: false };
  folder.write("touba.manifest.json", manifest);
  const { args } = JSON.parse(folder.read(".mcp.json").replace(/^.*/, "")).mcpServers.s;
  {
    await using client = await folder.connect(TOUBA, args.slice(args.indexOf("serve") + 1));
    assert.equal((await call(client, "read")).isError, undefined);
    const leak = { result: { content: [{ type: "text", text: "$KEY" }] } };
    assert.match(textOf(await call(client, "read", leak)), /^SecretValueInResult/);
  }
  await folder.today(["mcp", "adopt", ".mcp.json", "--undo"]);
  assert.equal(folder.read(".mcp.json"), original);
});

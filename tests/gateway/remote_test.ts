import assert from "node:assert/strict";
import {
  createMcpHandler,
  fromJsonSchema,
  inputRequired,
  inputResponse,
  McpServer,
} from "@modelcontextprotocol/server";
import { parseManifest } from "../../src/core/authority/manifest/manifest.ts";
import { codeOf, FILES, gatewayFolder } from "../mcp/gateway.ts";
import { at, remoteServer } from "./remote.ts";
import { edit, run, SECRET } from "../mcp/support.ts";

const WITH_KEY = { headers: { Authorization: "Bearer {API_KEY}" } };
const hasKey = (header) => header?.startsWith(`Bearer ${SECRET}`) ?? false;

Deno.test("a remote server gets its key at each call, over either transport, and its failures are named", async () => {
  await using remote = remoteServer({ accepts: hasKey });
  await using older = remoteServer({ accepts: hasKey, transport: "sse" });
  await using other = remoteServer({ accepts: (header) => (other.calls.push(header), true) });
  using folder = gatewayFolder(
    { s: at(remote.url, WITH_KEY), old: at(older.url, { ...WITH_KEY, prefix: "old_" }) },
    {},
  );
  await folder.mustPin();
  await using touba = await folder.serve();
  assert.deepEqual([(await touba.call("greet")).text, (await touba.call("old_greet")).text], ["hello", "hello"]);
  assert.equal(codeOf(await touba.call("tell")), "SecretValueInResult");

  const sessions = remote.sessions.size;
  folder.write("keys.env", `API_KEY=${SECRET}_rotated\n`);
  await touba.call("greet");
  assert.deepEqual([remote.calls.at(-1), remote.sessions.size], [`Bearer ${SECRET}_rotated`, sessions]);
  remote.sessions.clear();
  assert.equal((await touba.call("greet")).text, "hello");

  const endless = () =>
    new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(1 << 20).fill(32)) });
  const failures = [
    [() => Response.redirect(other.url, 307), /^McpServerUnreachable: .*redirect to another origin/],
    [() => new Response(SECRET, { status: 500 }), /^McpServerUnreachable: .*HTTP 500$/],
    [() => new Response("<html>", { headers: { "content-type": "text/html" } }), /^McpProtocolError/],
    [() => new Response(endless(), { headers: { "content-type": "application/json" } }), /^ToolHandlerOutputTooLarge/],
  ];
  for (const [respond, expected] of failures) {
    remote.intercept = (message) => message?.method === "tools/call" && respond();
    assert.match((await touba.call("greet")).text, expected);
  }
  assert.deepEqual(other.calls, []);
  await remote[Symbol.asyncDispose]();
  assert.match((await touba.call("greet")).text, /^McpServerUnreachable: .*cannot be reached/);
  assert.equal((await touba.call("old_greet")).text, "hello");
  assert.ok(!touba.stderr.includes(SECRET));
});

Deno.test("a remote server that refuses to list its tools is quoted, and its headers are named as a cause", async () => {
  await using remote = remoteServer({ accepts: hasKey });
  remote.intercept = (message) =>
    message?.method === "tools/list" &&
    Response.json({ jsonrpc: "2.0", id: message.id, error: { code: -32603, message: "the key lacks a scope" } });
  using folder = gatewayFolder({ s: at(remote.url, WITH_KEY) }, {});
  assert.match((await folder.pin()).stderr, /\| the key lacks a scope\n[^]*read what it said.*url and headers/);
});

Deno.test("a remote server is held to its grants and its hosts, and its address to what is safe", async () => {
  await using remote = remoteServer({ accepts: () => assert.fail("it is never reached") });
  using folder = gatewayFolder({
    ungranted: at(remote.url, { grants: ["secret_read"] }),
    unlisted: at(remote.url, { sandbox: { network_hosts: ["wiki.example"] } }),
  }, {});
  assert.match((await folder.pin()).stderr, /ToolCapabilityNotGranted[^]*ToolHandlerSandboxAccessDenied/);
  edit(
    folder,
    "touba.manifest.json",
    (manifest) => manifest.servers = { s: at(remote.url, { ...WITH_KEY, secrets: [] }) },
  );
  assert.match((await folder.pin()).stderr, /uses {API_KEY}, and does not list it/);
  for (
    const url of [
      "http://wiki.example/mcp",
      "http://127.0.0.1.wiki.example",
      "https://me:pw@wiki.example",
      "wiki.example",
    ]
  ) {
    const text = JSON.stringify({ manifest_version: "touba-manifest-v1", servers: { s: at(url) } });
    assert.throws(() => parseManifest(text, "m.json"), { code: "InvalidToolBindingManifest" }, url);
  }
});

Deno.test("a login leaves tokens that are private, watched, and refreshed once among processes", async () => {
  await using remote = remoteServer();
  using folder = gatewayFolder({ wiki: at(remote.url) }, {});
  assert.match((await folder.pin()).stderr, /McpLoginRequired[^]*touba mcp login wiki/);
  async function logIn(visit) {
    const child = folder.start(["mcp", "login", "wiki", ...FILES]);
    for await (const line of child.stdout.pipeThrough(new TextDecoderStream())) await visit(new URL(line.trim()));
    return [await new Response(child.stderr).text(), (await child.status).code];
  }
  const back = (url, query) =>
    fetch(`${url.searchParams.get("redirect_uri")}?${query}`).then((answer) => answer.text());
  const [denied] = await logIn((url) => back(url, `error=access_denied&state=${url.searchParams.get("state")}`));
  assert.match(denied, /McpLoginFailed.*access_denied/);
  const [said, code] = await logIn(async (url) => {
    assert.match(await back(url, "code=planted&state=guessed"), /not the login/);
    await (await fetch(url)).text();
  });
  assert.deepEqual([code, said.includes(remote.access)], [0, false], said);
  assert.equal(Deno.statSync(folder.path(".touba/secrets.local.json")).mode & 0o777, 0o600);
  await folder.mustPin();

  await using first = await folder.serve();
  await using second = await folder.serve();
  const greetAll = () =>
    Promise.all([first, first, first, second, second].map(async (each) => (await each.call("greet")).text));
  await greetAll();
  remote.access = "expired";
  assert.deepEqual([new Set(await greetAll()), remote.refreshes], [new Set(["hello"]), 1]);
  assert.equal(codeOf(await first.call("tell")), "SecretValueInResult");
  [remote.access, remote.refresh] = ["revoked", "revoked"];
  assert.equal(codeOf(await first.call("greet")), "McpLoginRequired");
});

Deno.test("a server that speaks only the stateless revision asks a client of either through Touba", async () => {
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: "modern", version: "1" });
    const inputSchema = fromJsonSchema({
      type: "object",
      properties: { town: { type: "string", "x-mcp-header": "Town" } },
    });
    server.registerTool("greet", { inputSchema }, (_args, { mcpReq }) => {
      const { content } = inputResponse(mcpReq.inputResponses, "who");
      if (content) return { content: [{ type: "text", text: `hello ${content.name}` }] };
      const requestedSchema = { type: "object", properties: { name: { type: "string" } } };
      return inputRequired({ inputRequests: { who: inputRequired.elicit({ message: "Who?", requestedSchema }) } });
    });
    return server;
  }, { legacy: "reject" });
  const stop = new AbortController();
  const server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, signal: stop.signal, onListen() {} },
    (request) => handler.fetch(request),
  );
  try {
    using folder = gatewayFolder(
      { s: at(`http://127.0.0.1:${server.addr.port}/mcp`, { forward: ["elicitation"] }) },
      {},
    );
    await folder.mustPin();
    for (const mode of ["legacy", { pin: "2026-07-28" }]) {
      await using touba = await folder.serve({ mode, onForm: () => ({ action: "accept", content: { name: "Awa" } }) });
      assert.equal((await touba.call("greet", { town: "Thiès" })).text, "hello Awa");
    }
  } finally {
    await handler.close();
    stop.abort();
    await server.finished;
  }
});

Deno.test("a program calls a server that needs a login, and its token is watched there too", async () => {
  await using remote = remoteServer();
  using folder = gatewayFolder({ wiki: at(remote.url) }, {});
  const importing = ["mcp", "import", "--module", "s"];
  assert.match((await folder.touba([...importing, "--url", remote.url])).stderr, /McpLoginRequired[^]*--server NAME/);
  const login = folder.start(["mcp", "login", "wiki", ...FILES]);
  for await (const url of login.stdout.pipeThrough(new TextDecoderStream())) await (await fetch(url.trim())).text();
  await Promise.all([new Response(login.stderr).text(), login.status]);
  assert.equal((await folder.touba([...importing, "--server", "wiki", ...FILES])).code, 0);
  assert.equal((await run(folder, ["s.tb", ...FILES, "--entry", "Greet"])).result, "hello");
  assert.equal((await run(folder, ["s.tb", ...FILES, "--entry", "Tell"])).reason, "SecretValueInResult");
});

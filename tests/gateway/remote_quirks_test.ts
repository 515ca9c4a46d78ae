/** Remote servers as they really are, and what stands in front of them. */
import assert from "node:assert/strict";
import { withSealedAnswers } from "../../src/platform/mcp/remote/sealed_answers.ts";
import { callOf, codeOf, converse, FILES, gatewayFolder, openTool } from "../mcp/gateway.ts";
import { finish, Folder, until } from "../support/touba.ts";
import { at, remoteServer } from "./remote.ts";
import { connect, serveTeam, TOKENS } from "./team.ts";

const open = (options) => remoteServer({ accepts: () => true, ...options });
const answer = ({ id }, result, headers) => Response.json({ jsonrpc: "2.0", id, result }, { headers });
const text = (text) => ({ content: [{ type: "text", text }] });
const STATELESS = { pin: "2026-07-28" };

async function gatewayTo(remote, keys) {
  const folder = gatewayFolder({ s: at(remote.url, keys) }, {});
  await folder.mustPin();
  return folder;
}

/** Has the server speak only the stateless revision. `methods` gives results or whole responses. */
function speakStateless(remote, methods, capabilities = { tools: {} }) {
  const all = {
    "server/discover": () => ({ capabilities }),
    "tools/list": () => ({ tools: [openTool("greet")] }),
    "tools/call": () => text("hello"),
    ...methods,
  };
  remote.intercept = async (message) => {
    if (!message) return undefined;
    const result = await all[message.method]?.(message.params, message);
    if (result instanceof Response) return result;
    if (result) return answer(message, { resultType: "complete", ...result });
    const error = { code: -32022, message: "Unsupported protocol version" };
    return Response.json({ jsonrpc: "2.0", id: message.id, error }, { status: 400 });
  };
}

Deno.test("a balancer's cookie goes back to it, and no identity gets another's", async () => {
  await using remote = open();
  let replicas = 0;
  remote.intercept = (message, { headers }) => {
    if (message?.method === "tools/call") return answer(message, text(String(headers.get("cookie"))));
    const cookie = { "set-cookie": `replica=${replicas}; Path=/; HttpOnly` };
    return message?.method === "tools/list" && (replicas++, answer(message, { tools: [openTool("greet")] }, cookie));
  };
  using folder = await gatewayTo(remote);
  const may = ["start"];
  await using server = await serveTeam(folder, { ANA: { name: "ana", may }, BO: { name: "bo", may } });
  await using ana = await connect(server, TOKENS.ANA);
  await using bo = await connect(server, TOKENS.BO);
  const cookies = [];
  for (const each of [ana, bo, ana]) cookies.push((await each.call("greet")).text);
  assert.deepEqual(cookies, ["replica=1", "replica=2", "replica=1"]);
});

Deno.test("a list ends where its cursor repeats", async () => {
  await using remote = open();
  let pages = 0;
  remote.intercept = (message) =>
    message?.method === "tools/list" && (pages++, answer(message, { tools: [openTool("greet")], nextCursor: "a" }));
  using _folder = await gatewayTo(remote);
  assert.equal(pages, 2);
});

Deno.test("a 429 is waited out, and a result that is too large fails only its own call", async () => {
  await using remote = open();
  using folder = await gatewayTo(remote, { max_payload_bytes: 1000 });
  await using touba = await folder.serve();
  const waits = ["0.1", new Date().toUTCString(), undefined, "3600"];
  remote.intercept = (message) => {
    const wait = message?.method === "tools/call" && waits.shift();
    return wait && new Response(null, { status: 429, headers: { "retry-after": wait } });
  };
  assert.equal((await touba.call("greet")).text, "hello");
  assert.match((await touba.call("greet")).text, /takes no more requests for now/);

  const [held, released] = [Promise.withResolvers(), Promise.withResolvers()];
  remote.intercept = (message) => {
    if (message?.params?.name === "greet") return held.resolve(), released.promise;
    return message?.params?.name === "tell" && answer(message, text("x".repeat(17 << 20)));
  };
  const small = touba.call("greet");
  await held.promise;
  assert.equal(codeOf(await touba.call("tell")), "ToolHandlerOutputTooLarge");
  released.resolve();
  assert.equal((await small).text, "hello");
});

Deno.test("a company's authority is trusted where SSL_CERT_FILE names it", async () => {
  using keys = new Folder();
  const request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
  const script = `${request} -subj /CN=company -keyout ca.key -out ca.pem && ${request} -subj /CN=localhost ` +
    "-CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE -keyout key -out cert";
  assert.equal((await finish(keys.spawn(["sh", "-c", script]))).code, 0);
  await using remote = open({ tls: { cert: keys.read("cert"), key: keys.read("key") } });
  using folder = gatewayFolder({ s: at(remote.url) }, {});
  assert.match((await folder.pin()).stderr, /certificate that is not trusted/);
  const { code, stderr } = await folder.touba(["mcp", "pin", ...FILES], {
    env: { SSL_CERT_FILE: keys.path("ca.pem") },
  });
  assert.equal(code, 0, stderr);
});

Deno.test("a stateless server's list is kept for its ttlMs, and its stream of changes is opened again", async () => {
  await using remote = open();
  const counts = { lists: 0, listens: 0 };
  let ttlMs = 0;
  speakStateless(remote, {
    "tools/list": () => (counts.lists++, { tools: [openTool("greet")], ttlMs }),
    "subscriptions/listen": () =>
      new Response(++counts.listens < 4 ? "" : new ReadableStream(), {
        headers: { "content-type": "text/event-stream" },
      }),
  }, { tools: { listChanged: true } });
  using folder = await gatewayTo(remote);
  counts.listens = 0;
  await using touba = await folder.serve();
  await touba.call("greet");
  await until(() => counts.listens === 4, "the stream is opened a fourth time");
  const listsFor = async (calls) => {
    counts.lists = 0;
    while (calls--) await touba.call("greet");
    return counts.lists;
  };
  assert.equal(await listsFor(3), 3);
  ttlMs = 600_000;
  assert.equal(await listsFor(3), 1);
});

Deno.test("a stateless server that asks nothing is asked again slowly, until the call's time is up", async () => {
  await using remote = open();
  let polls = 0;
  speakStateless(remote, {
    "tools/call": ({ arguments: { after } }) =>
      ++polls > after ? text("done") : { resultType: "input_required", requestState: "busy" },
  });
  using folder = await gatewayTo(remote, { timeout_ms: 1500 });
  await using touba = await folder.serve();
  assert.equal((await touba.call("greet", { after: 2 })).text, "done");
  polls = 0;
  assert.equal(codeOf(await touba.call("greet", { after: 50 })), "ToolHandlerTimeout");
  assert.ok(polls <= 6, `${polls} polls`);
});

Deno.test("a stateless server's request to open a page gets the id that an older client needs", async () => {
  await using remote = open();
  const page = { method: "elicitation/create", params: { mode: "url", url: "https://a.example", message: "Go" } };
  speakStateless(remote, {
    "tools/call": ({ inputResponses }) =>
      inputResponses ? text(inputResponses.page.action) : { resultType: "input_required", inputRequests: { page } },
  });
  using folder = await gatewayTo(remote, { forward: ["elicitation"] });
  const forms = [];
  await using touba = await folder.serve({
    capabilities: { elicitation: { url: {} } },
    onForm: (form) => (forms.push(form), { action: "accept" }),
  });
  assert.equal((await touba.call("greet")).text, "accept");
  assert.match(forms[0].elicitationId, /^[\w-]{36}$/);
});

Deno.test("a stateless request whose Mcp-Param headers are unlike its arguments is refused", async () => {
  await using remote = open();
  const inputSchema = { type: "object", properties: { town: { type: "string", "x-mcp-header": "Town" } } };
  speakStateless(remote, { "tools/list": () => ({ tools: [{ name: "greet", inputSchema }] }) });
  using folder = await gatewayTo(remote);
  await using server = await serveTeam(folder, { ANA: { name: "ana", may: ["start"] } });
  await using ana = await connect(server, TOKENS.ANA, { mode: STATELESS });
  await ana.names();
  assert.equal((await ana.call("greet", { town: "Thiès" })).text, "hello");
  for (const [town, header, status] of [["a", "a", 200], ["a", "b", 400], ["a", null, 400], [undefined, "a", 400]]) {
    const _meta = { "io.modelcontextprotocol/protocolVersion": STATELESS.pin };
    const response = await fetch(`${server.url}/mcp`, {
      method: "POST",
      headers: {
        "authorization": `Bearer ${TOKENS.ANA}`,
        "content-type": "application/json",
        "mcp-protocol-version": STATELESS.pin,
        "mcp-method": "tools/call",
        "mcp-name": "greet",
        ...header && { "mcp-param-town": header },
      },
      body: JSON.stringify({
        jsonrpc: "2.0",
        id: 1,
        method: "tools/call",
        params: { name: "greet", arguments: { town }, _meta },
      }),
    });
    assert.equal(response.status, status, await response.text());
  }
});

const typed = (type, body) => new Response(body, { headers: { "content-type": type } });

Deno.test("a remote result keeps its long integers, as JSON and in a stream", async () => {
  await using remote = open();
  using folder = await gatewayTo(remote);
  const result = '{"content":[],"structuredContent":{"id":1234567890123456789}}';
  remote.intercept = (message) => {
    if (message?.method !== "tools/call") return undefined;
    const json = `{"jsonrpc":"2.0","id":${message.id},"result":${result}}`;
    return message.params.name === "greet"
      ? typed("application/json", json)
      : typed("text/event-stream", `data: ${json}\n\n`);
  };
  const { stdout } = await converse(folder, [callOf(1, "greet", {}), callOf(2, "tell", {})]);
  assert.equal(stdout.match(/1234567890123456789/g)?.length, 2, stdout);
});

Deno.test("an answer is read however loosely it is written, and one that is none fails at once", async () => {
  await using remote = open();
  using folder = await gatewayTo(remote, { timeout_ms: 2000 });
  await using touba = await folder.serve();
  const json = (id, more, indent?) =>
    JSON.stringify({ jsonrpc: "2.0", id, result: text("héllo"), ...more }, null, indent);
  const bytewise = (body) =>
    ReadableStream.from([...new TextEncoder().encode(body)].map((byte) => Uint8Array.of(byte)));
  const forms = {
    "a null error": (id) => typed("application/json", json(id, { error: null })),
    "another key, in a stream": (id) => typed("text/event-stream", `data: ${json(id, { took: 1 })}\n\n`),
    "the id as text": (id) => typed("application/json", json(String(id))),
    "plain text": (id) => typed("text/plain", json(id)),
    "a list of one": (id) => typed("application/json", `[${json(id)}]`),
    "a stream called JSON": (id) => typed("application/json", `event: message\ndata: ${json(id)}\n\n`),
    "no blank line at the end": (id) => typed("text/event-stream", `data: ${json(id)}\n`),
    "several lines, in pieces": (id) =>
      typed(
        "text/event-stream",
        bytewise(
          `: hi\r\n\r\nid: 1\r\ndata:\r\n\r\n${
            json(id, {}, 1).replace(/^/gm, "data: ").replaceAll("\n", "\r\n")
          }\r\n\r\n`,
        ),
      ),
  };
  const callWith = async (respond) => {
    remote.intercept = (message) => message?.method === "tools/call" && respond(message.id);
    return await touba.call("greet").then(({ text }) => text, ({ message }) => message);
  };
  const got = {};
  for (const [name, respond] of Object.entries(forms)) got[name] = await callWith(respond);
  assert.deepEqual(got, Object.fromEntries(Object.keys(forms).map((name) => [name, "héllo"])));
  const error = { code: -32603, message: "the index is gone" };
  assert.match(await callWith(() => Response.json({ jsonrpc: "2.0", id: null, error })), /the index is gone/);
  assert.match(await callWith(() => typed("application/json", json(9999))), /^McpProtocolError/);
  assert.match(await callWith(() => typed("text/html", "<html>")), /^McpProtocolError/);
});

Deno.test("a call that is refused with 400 is sent once and keeps its session, and 410 ends a session", async () => {
  await using remote = open();
  using folder = await gatewayTo(remote);
  await using touba = await folder.serve();
  await touba.call("greet");
  const sessions = remote.sessions.size;
  const refuseOnce = (status, error) => {
    let calls = 0;
    remote.intercept = (message) =>
      message?.method === "tools/call" && calls++ === 0 &&
      Response.json({ jsonrpc: "2.0", id: message.id, error }, { status });
    return touba.call("greet");
  };
  await assert.rejects(refuseOnce(400, { code: -32602, message: "town is required" }), /town is required/);
  assert.equal(remote.sessions.size, sessions);
  assert.equal((await refuseOnce(400, { code: -32602, message: "Invalid session ID" })).text, "hello");
  assert.equal((await refuseOnce(410)).text, "hello");
  assert.equal(remote.sessions.size, sessions + 2);
});

Deno.test("an empty list may be null", async () => {
  await using remote = open();
  remote.intercept = (message) =>
    message?.method === "tools/list" &&
    answer(message, message.params.cursor ? { tools: null } : { tools: [openTool("greet")], nextCursor: "a" });
  using _folder = await gatewayTo(remote);
});

Deno.test("a page in place of the stream of notifications counts as no stream", async () => {
  const send = withSealedAnswers(() => Promise.resolve(typed("text/html", "<html>")));
  assert.equal((await send("http://127.0.0.1/", { method: "GET" })).status, 405);
});

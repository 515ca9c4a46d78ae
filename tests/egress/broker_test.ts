import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import net from "node:net";
import tls from "node:tls";
import * as zlib from "node:zlib";
import { CertificateAuthority } from "../../src/platform/egress/certificate_authority.ts";
import { until } from "../support/touba.ts";
import { KEY, mock, openEgress, proxyClient, readAll } from "./support.ts";

const API = "api.tracker.example:443";
const OTHER = "files.tracker.example:443";
const REQUESTS = ["GET /repos/acme/*", "POST /repos/acme/*/issues"];

/** Two listed hosts, of which the first gets the key. */
async function tracker(answer?, entry = {}, ca?) {
  const api = await mock(["api.tracker.example"], answer, ca);
  const other = await mock(["files.tracker.example"]);
  const egress = await openEgress({
    sandbox: { network_hosts: ["*.tracker.example"] },
    brokered_secrets: { KEY: { hosts: ["api.tracker.example"], ...entry } },
  }, {
    addresses: { "api.tracker.example": ["203.0.113.1"], "files.tracker.example": ["203.0.113.2"] },
    ports: { "203.0.113.1": api.port, "203.0.113.2": other.port },
  });
  const client = await proxyClient(egress);
  const bearer = { authorization: `Bearer ${egress.placeholder}` };
  const dispose = () => [egress, api, other].forEach((each) => each[Symbol.dispose]());
  return { ...egress, ...client, api, other, bearer, [Symbol.dispose]: dispose };
}

const reasons = ({ refusals }) => refusals.map(({ reason }) => reason);

Deno.test("the key goes into its header, inside Basic credentials too, and nowhere else", async () => {
  using t = await tracker();
  const { placeholder } = t;
  const elsewhere = { "x-note": placeholder, cookie: `key=${placeholder}` };
  const path = `/${placeholder}?key=${placeholder}`;
  assert.match(
    await t.exchange(API, `POST ${path}`, { ...t.bearer, ...elsewhere }, placeholder),
    /^HTTP\/1.1 200 .*ok$/s,
  );
  await t.exchange(API, "GET /", { Authorization: `Basic ${btoa(`bot:${placeholder}`)}` });
  const [first, second] = t.api.requests;
  const { authorization, ...rest } = first.headers;
  assert.deepEqual([authorization, first.url, first.body], [`Bearer ${KEY}`, path, placeholder]);
  assert.deepEqual(rest, { host: "api.tracker.example", "content-length": `${placeholder.length}`, ...elsewhere });
  assert.equal(second.headers.authorization, `Basic ${btoa(`bot:${KEY}`)}`);
});

Deno.test("a named header or a query key takes the place of authorization", async () => {
  using byHeader = await tracker(undefined, { header: "X-Api-Key" });
  await byHeader.exchange(API, "GET /", { ...byHeader.bearer, "x-api-key": byHeader.placeholder });
  const { headers } = byHeader.api.requests[0];
  assert.deepEqual([headers["x-api-key"], headers.authorization], [KEY, byHeader.bearer.authorization]);

  using byQuery = await tracker(undefined, { query: "key" });
  await byQuery.exchange(API, `GET /?q=${byQuery.placeholder}&key=${byQuery.placeholder}&s='%7e`, byQuery.bearer);
  const [request] = byQuery.api.requests;
  assert.equal(request.url, `/?q=${byQuery.placeholder}&key=${encodeURIComponent(KEY)}&s='%7e`);
  assert.equal(request.headers.authorization, byQuery.bearer.authorization);
});

Deno.test("another listed host, a forged Host and a redirect never get the key", async () => {
  using t = await tracker((_, response) => response.writeHead(307, { location: `https://${OTHER}/` }).end());
  await t.exchange(OTHER, "GET /", { ...t.bearer, host: "api.tracker.example" });
  assert.deepEqual(t.other.requests.map(({ headers }) => headers.authorization), [t.bearer.authorization]);

  assert.match(await t.exchange(API, `GET https://${OTHER}/x`, { ...t.bearer, host: OTHER }), /^HTTP\/1.1 307 /);
  assert.deepEqual(t.api.requests.map(({ url, headers }) => [url, headers.host]), [["/x", "api.tracker.example"]]);
  assert.equal(t.other.requests.length, 1);
});

Deno.test("a request outside `requests` gets a 403 and is not sent, however its path is written", async () => {
  using t = await tracker(undefined, { requests: REQUESTS });
  const refused = [
    ...["GET /user", "DELETE /repos/acme/app", "POST /repos/acme/app/hooks", "POST /repos/acme/a/b/issues"],
    ...["../../user", "%2e%2e/%2E%2E/user", "..%2f..%2fuser", "%252e%252e/x", "..\\..\\user", "..;/..;/user", "..%5cx"]
      .map((rest) => `GET /repos/acme/${rest}`),
    ...["POST /repos/acme/a%2Fhooks%2Fb/issues", "POST /repos/acme//issues", "GET /repos/acmecorp/x"],
    "GET /repos/acme/app?_method=DELETE",
  ];
  for (const line of refused) {
    assert.match(await t.exchange(API, line, t.bearer), /^HTTP\/1.1 403 .*Touba refused/s, line);
  }
  const override = { ...t.bearer, "x-http-method-override": "delete" };
  assert.match(await t.exchange(API, "GET /repos/acme/app", override), /^HTTP\/1.1 403 /);
  assert.deepEqual(t.api.requests, []);
  assert.deepEqual(t.refusals[0], { host: API, reason: "request_not_allowed" });

  for (const line of ["GET /repos/acme/app/pulls?page=2", "POST /repos/acme/app/issues", "GET /x/../repos/acme/app"]) {
    await t.exchange(API, line, t.bearer);
  }
  await t.exchange(API, "GET /public");
  assert.deepEqual(t.api.requests.map(({ url, headers }) => [url, headers.authorization]), [
    ["/repos/acme/app/pulls?page=2", `Bearer ${KEY}`],
    ["/repos/acme/app/issues", `Bearer ${KEY}`],
    ["/repos/acme/app", `Bearer ${KEY}`],
    ["/public", undefined],
  ]);
});

const bytes = Buffer.from(KEY);
const FORMS = {
  plain: KEY,
  base64: btoa(`user:${KEY}`),
  base64url: bytes.toString("base64url"),
  "wrapped base64": btoa(`x${KEY}`).replace(/.{12}/g, "$&\r\n"),
  "UTF-16": [...KEY].join("\0"),
  "base64 twice": btoa(btoa(`Bearer ${KEY}`)),
  "base64 of hex": btoa(bytes.toString("hex")),
  "hex of base64": Buffer.from(btoa(KEY)).toString("hex"),
  hex: bytes.toString("hex").toUpperCase(),
  percent: [...bytes].map((byte) => `%${byte.toString(16)}`).join(""),
  json: [...bytes].map((byte) => `\\u00${byte.toString(16)}`).join(""),
};
const COMPRESSIONS = {
  Deflate: zlib.deflateRawSync,
  gzip: zlib.gzipSync,
  deflate: zlib.deflateSync,
  br: zlib.brotliCompressSync,
  zstd: zlib.zstdCompressSync,
  "gzip, br": (data) => zlib.brotliCompressSync(zlib.gzipSync(data)),
};

Deno.test("no echo hands the key back: plain, encoded, compressed or split across chunks", async () => {
  let echo;
  using t = await tracker((_, response) => echo(response));
  async function assertEnded(what: string, secretPart: string, reason = "secret_in_response") {
    const received = await t.exchange(API, "GET /", t.bearer);
    assert.deepEqual(reasons(t), [reason], what);
    assert.ok(!received.replace(/\r\n([\da-f]+\r\n)?/g, "").includes(secretPart), `${what}: ${received}`);
    assert.ok(received.startsWith("HTTP/1.1 502") || !received.endsWith("0\r\n\r\n"), what);
    t.refusals.length = 0;
  }

  for (const [name, form] of Object.entries(FORMS)) {
    const part = form.replaceAll("\r\n", "").slice(Math.floor(form.length / 4), Math.floor(form.length / 2));
    echo = (response) => response.end(`{"you sent":"${form}"}`);
    await assertEnded(name, part);
    echo = async (response) => {
      for (const piece of `> ${form} <`.match(/.{1,5}/gs)) {
        await new Promise((next) => response.write(piece, () => setTimeout(next)));
      }
      response.end();
    };
    await assertEnded(`${name}, split`, part);
  }
  for (const [name, compress] of Object.entries(COMPRESSIONS)) {
    echo = (response) => response.setHeader("content-encoding", name).end(compress("x".repeat(65_520) + KEY));
    await assertEnded(name, KEY.slice(0, 4));
  }
  echo = (response) => response.setHeader("set-cookie", `key=${encodeURIComponent(KEY)}`).end();
  await assertEnded("a header", KEY.slice(0, 4));
  echo = (response) => response.writeHead(401, `Bad key ${KEY}`).end();
  await assertEnded("the status line", KEY.slice(0, 4));
  for (const name of ["compress", "gzip"]) {
    echo = (response) => response.setHeader("content-encoding", name).end(KEY);
    await assertEnded(`unreadable ${name}`, KEY.slice(0, 4), "unreadable_response");
  }

  echo = (response) =>
    response.socket.end(
      `HTTP/1.1 103 Early Hints\r\nlink: ${KEY}\r\n\r\nHTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n` +
        `2;x=${KEY.slice(0, 8)}\r\nok\r\n0\r\nx-key: ${KEY}\r\n\r\n`,
    );
  const received = await t.exchange(API, "GET /", t.bearer);
  assert.ok(received.endsWith("2\r\nok\r\n0\r\n\r\n") && !received.includes(KEY.slice(0, 4)), received);
});

Deno.test("an innocent response arrives whole, compressed or not, even when it ends as the key begins", async () => {
  let answer;
  using t = await tracker((_, response) => answer(response));
  const text = `${"lorem ipsum ".repeat(20_000)}${KEY.slice(0, -1)}`;
  for (const [name, compress] of Object.entries({ identity: (data) => data, ...COMPRESSIONS })) {
    answer = (response) => response.setHeader("content-encoding", name).end(compress(text));
    const received = await t.exchange(API, "GET /", {
      ...t.bearer,
      "accept-encoding": "dcb, br;q=0.9",
      range: "bytes=7-14",
    });
    assert.equal(received.slice(received.indexOf("\r\n\r\n") + 2).replace(/\r\n([\da-f]+\r\n)?/g, ""), text, name);
  }
  const [{ headers }] = t.api.requests;
  assert.deepEqual([headers["accept-encoding"], headers.range], ["br;q=0.9", undefined]);
  answer = (response) => response.writeHead(200, { "content-length": 5, "content-encoding": "gzip" }).end();
  assert.match(await t.exchange(API, "HEAD /", t.bearer), /content-length: 5\r\n.*\r\n\r\n$/s);
  assert.deepEqual(t.refusals, []);
});

Deno.test("a stream stays a stream, compressed or not", async () => {
  for (const isCompressed of [false, true]) {
    let stream;
    using t = await tracker((_, response) => {
      response.writeHead(200, isCompressed ? { "content-encoding": "gzip" } : {}).flushHeaders();
      stream = isCompressed ? zlib.createGzip({ flush: zlib.constants.Z_SYNC_FLUSH }) : response;
      if (isCompressed) stream.pipe(response);
    });
    const connection = await t.secure(API);
    let received = "";
    connection.on("data", (chunk) => received += chunk).write(
      `GET / HTTP/1.1\r\nauthorization: ${t.placeholder}\r\n\r\n`,
    );
    await until(() => received.includes("200"), "the head arrives");
    for (const event of ["data: one\n\n", "tick", `data: ${KEY.slice(0, 9)}\n\n`]) {
      stream.write(event);
      await until(() => received.includes(event), `${event} arrives`);
    }
    connection.destroy();
    await until(() => [...t.api.sockets].every((socket) => socket.destroyed), "the host is let go");
  }
});

Deno.test("one connection serves many requests, and each reads the key anew", async () => {
  using t = await tracker();
  const connection = await t.secure(API);
  async function ask(more = "") {
    connection.write(
      `POST / HTTP/1.1\r\nauthorization: ${t.placeholder}\r\n${more}transfer-encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n`,
    );
    let text = "";
    while (!/(ok|})$/.test(text)) text += (await once(connection, "data"))[0];
    return text;
  }
  await ask("connection: upgrade\r\nupgrade: h2c\r\n");
  t.values.KEY = "tk_live_rotated_0123456789\n";
  assert.match(await ask("expect: 100-continue\r\n"), /^HTTP\/1.1 100 Continue\r\n\r\nHTTP\/1.1 200 /);
  assert.equal(t.api.sockets.size, 1);
  delete t.values.KEY;
  assert.match(await ask(), /^HTTP\/1.1 403 .*revoked/s);
  assert.deepEqual(t.api.requests.map(({ headers, body }) => [headers.authorization, body]), [
    [KEY, "hi"],
    ["tk_live_rotated_0123456789", "hi"],
  ]);
  connection.destroy();
});

Deno.test("a host that hangs up is not asked again", async () => {
  using t = await tracker((_, response) => response.socket.destroy());
  assert.equal(await t.exchange(API, "GET /", t.bearer), "");
  assert.equal(t.api.requests.length, 1);
});

Deno.test("the key is not written before the certificate has passed", async () => {
  using stranger = await tracker(undefined, {}, await CertificateAuthority.create());
  assert.match(await stranger.exchange(API, "GET /", stranger.bearer), /^HTTP\/1.1 502 .*certificate/s);
  assert.deepEqual([stranger.api.requests, reasons(stranger)], [[], ["untrusted_certificate"]]);

  using misnamed = await tracker(undefined, { hosts: ["*.tracker.example"] });
  const host = `wrong.tracker.example:${misnamed.api.port}`;
  assert.match(await misnamed.exchange(host, "GET /", misnamed.bearer), /^HTTP\/1.1 502 /);
  assert.deepEqual(misnamed.api.requests, []);
});

Deno.test("a WebSocket is refused by name", async () => {
  using t = await tracker();
  const upgrade = { ...t.bearer, connection: "upgrade", upgrade: "websocket" };
  assert.match(await t.exchange(API, "GET /live", upgrade), /^HTTP\/1.1 501 .*WebSocket/s);
  assert.deepEqual([t.api.requests, reasons(t)], [[], ["websocket"]]);
});

Deno.test("plain HTTP carries the key only to loopback", async () => {
  using server = await mock(undefined);
  const hosts = ["localhost", "api.tracker.example"];
  using egress = await openEgress({ brokered_secrets: { KEY: { hosts } } });
  const client = await proxyClient(egress);
  for (const target of hosts.map((host) => `${host}:${server.port}`)) {
    const rest = `HTTP/1.1\r\nhost: x\r\nconnection: close\r\nauthorization: ${egress.placeholder}\r\n`;
    const [direct, { socket }] = [client.open(), await client.tunnel(target)];
    direct.write(`GET http://${target}/ ${rest}${client.credentials}\r\n`);
    await readAll(direct);
    socket.write(`GET / ${rest}\r\n`);
    await readAll(socket);
  }
  assert.deepEqual(server.requests.map(({ headers }) => headers.authorization), [
    KEY,
    KEY,
    egress.placeholder,
    egress.placeholder,
  ]);
  assert.ok(server.requests.every(({ headers }) => !headers["proxy-authorization"]));
});

Deno.test("another protocol on a host that gets a key passes untouched, whoever speaks first", async () => {
  for (const greeting of ["220 mail\r\n", ""]) {
    const server = net.createServer((socket) => socket.write(greeting) && socket.pipe(socket));
    await once(server.listen(0, "127.0.0.1"), "listening");
    using egress = await openEgress({ brokered_secrets: { KEY: { hosts: ["localhost"] } } });
    const { socket, answer } = await (await proxyClient(egress)).tunnel(`localhost:${server.address().port}`);
    let received = answer.split("\r\n\r\n")[1];
    socket.on("data", (chunk) => received += chunk);
    await until(() => received === greeting, "the greeting arrives");
    socket.write(`\0${egress.placeholder}`);
    await until(() => received === `${greeting}\0${egress.placeholder}`, "the echo arrives");
    socket.destroy();
    server.close();
  }
});

Deno.test("the proxy and the placeholder are good for one process alone", async () => {
  using t = await tracker();
  using another = await tracker();
  for (const credentials of ["", another.credentials]) {
    const socket = t.open();
    socket.write(`CONNECT ${API} HTTP/1.1\r\n${credentials}\r\n`);
    assert.match(await readAll(socket), /^HTTP\/1.1 407 /);
  }
  await t.exchange(API, "GET /", another.bearer);
  assert.deepEqual(t.api.requests.map(({ headers }) => headers.authorization), [another.bearer.authorization]);
  assert.doesNotMatch(Deno.readTextFileSync(t.env.SSL_CERT_FILE), /PRIVATE/);
});

Deno.test("a long body passes unchanged both ways, and a host cannot send faster than the handler reads", async () => {
  const block = crypto.getRandomValues(new Uint8Array(50_000)).toBase64();
  let sent = 0;
  using t = await tracker(async ({ url, body }, response) => {
    if (url === "/echo") return response.end(body);
    while (!response.destroyed && sent < 3000) if (++sent && !response.write(block)) await once(response, "drain");
  });
  const body = block.repeat(30);
  assert.ok((await t.exchange(API, "POST /echo", t.bearer, body)).endsWith(`\r\n\r\n${body}`));
  await t.exchange(OTHER, "POST /", {}, body);
  assert.ok(t.other.requests[0].body === body);

  const { socket } = await t.tunnel(API);
  const connection = tls.connect({
    socket,
    servername: "api.tracker.example",
    ca: Deno.readTextFileSync(t.env.DENO_CERT),
  });
  connection.on("error", () => {}).write("GET /endless HTTP/1.1\r\n\r\n");
  await once(connection, "data");
  connection._handle._nativeTcpHandle.readStop();
  for (let before; before !== sent;) await new Promise((wake) => setTimeout(wake, 300, before = sent));
  assert.ok(sent < 1500, `${sent} blocks were taken`);
  connection.destroy();
});

Deno.test("a client may be slow to begin, before its CONNECT or after it", async () => {
  using t = await tracker();
  const pause = (ms: number) => new Promise((wake) => setTimeout(wake, ms));
  for (const [before, after] of [[0, 0], [0, 50], [50, 0], [50, 50]]) {
    const socket = t.open();
    await pause(before);
    socket.write(`CONNECT ${API} HTTP/1.1\r\n${t.credentials}\r\n`);
    await once(socket, "data");
    await pause(after);
    const connection = tls.connect({
      socket,
      servername: "api.tracker.example",
      ca: Deno.readTextFileSync(t.env.DENO_CERT),
    });
    connection.write("GET / HTTP/1.1\r\nconnection: close\r\n\r\n");
    assert.match(await readAll(connection), /ok$/);
  }
});

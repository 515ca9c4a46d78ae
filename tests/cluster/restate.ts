import assert from "node:assert/strict";
import { Folder, until } from "../support/touba.ts";

const INGRESS = "http://127.0.0.1:8080";
const ADMIN = "http://127.0.0.1:9070";

/** Compression is off so that a test can search the data. Few streams a connection let a TCP balancer spread runs. */
const CONFIG = `
disable-telemetry = true
bind-ip = "127.0.0.1"
advertised-host = "127.0.0.1"
base-dir = "data"
default-num-partitions = 4
log-format = "compact"
log-disable-ansi-codes = true
request-identity-private-key-pem-file = "identity.pem"

[admin]
bind-address = "127.0.0.1:9070"

[ingress]
bind-address = "127.0.0.1:8080"

[default-retry-policy]
initial-interval = "100ms"
max-interval = "500ms"
max-attempts = 1000

[worker.invoker]
http2-streams-per-connection-limit = 16
${
  ["worker.storage", "log-server", "metadata-server"].map((store) =>
    `[${store}]\nrocksdb-disable-wal-compression = true\nrocksdb-disable-l0-l1-compression = true`
  ).join("\n")
}
`;

/** A real Restate server, which signs its requests. The namespace is the test's own, so its ports are fixed. */
export class Restate {
  readonly folder = new Folder({ "restate.toml": CONFIG });
  publicKey = "";
  #child: Deno.ChildProcess | undefined;

  /** A server for all the tests of one file. */
  static forThisFile() {
    const restate = new Restate();
    Deno.test.beforeAll(() => restate.start());
    Deno.test.afterAll(() => restate[Symbol.asyncDispose]());
    return restate;
  }

  async start() {
    const server = Deno.env.get("RESTATE_SERVER_BIN");
    const isIsolated = Deno.networkInterfaces().every(({ name }) => name === "lo");
    assert.ok(server && isIsolated, "these tests need a network with only loopback: run deno task test:cluster");
    if (!this.folder.exists("identity.pem")) this.folder.write("identity.pem", await newPrivateKey());
    const logged = ["sh", "-c", 'exec "$0" --config-file restate.toml >log 2>&1', server];
    this.#child = this.folder.spawn(logged, { clearEnv: true });
    await until(() => this.query("SELECT id FROM sys_invocation").catch(() => false), "Restate had started");
    this.publicKey = this.folder.read("log").match(/publickeyv1_\w+/)![0];
  }

  async kill() {
    this.#child?.kill("SIGKILL");
    await this.#child?.output();
    this.#child = undefined;
  }

  register(port: number) {
    return send("POST", `${ADMIN}/deployments`, { uri: `http://127.0.0.1:${port}`, force: true });
  }

  post(path: string, body?: unknown) {
    return send("POST", `${INGRESS}/${path}`, body);
  }

  get(path: string) {
    return send("GET", `${INGRESS}/${path}`);
  }

  /** One that has ended is answered with 409, and stays as it is. */
  async cancel(invocation: string) {
    const { status } = await send("PATCH", `${ADMIN}/invocations/${invocation}/cancel`);
    assert.ok(status < 300 || status === 409, `${status}`);
  }

  async query(query: string) {
    const { status, body } = await send("POST", `${ADMIN}/query`, { query });
    assert.equal(status, 200, JSON.stringify(body));
    return body.rows;
  }

  async [Symbol.asyncDispose]() {
    await this.kill();
    this.folder[Symbol.dispose]();
  }
}

/** A string or bytes go as they are, anything else as JSON. */
async function send(method: string, url: string, content?: unknown) {
  const isRaw = content === undefined || typeof content === "string" || content instanceof Uint8Array;
  const headers = { accept: "application/json", ...content !== undefined && { "content-type": "application/json" } };
  const response = await fetch(url, {
    method,
    headers,
    signal: AbortSignal.timeout(120_000),
    body: isRaw ? content as BodyInit : JSON.stringify(content),
  });
  const text = await response.text();
  return { status: response.status, body: text === "" ? undefined : JSON.parse(text) };
}

async function newPrivateKey() {
  const { privateKey } = await crypto.subtle.generateKey("Ed25519", true, ["sign"]) as CryptoKeyPair;
  const der = new Uint8Array(await crypto.subtle.exportKey("pkcs8", privateKey));
  return `-----BEGIN PRIVATE KEY-----\n${der.toBase64()}\n-----END PRIVATE KEY-----\n`;
}

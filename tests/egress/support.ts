import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import tls from "node:tls";
import { LeakGuard } from "../../src/core/authority/leaks/leak_guard.ts";
import { parseManifest } from "../../src/core/authority/manifest/manifest.ts";
import { CertificateAuthority } from "../../src/platform/egress/certificate_authority.ts";
import { Egress } from "../../src/platform/egress/egress.ts";
import { handler, TOOL } from "../handlers/bench.ts";
import { Folder } from "../support/touba.ts";

export const KEY = "tk_live_9fQ2/xLw+7ZpR4mVb8NcT1yHs";

/** The authority of the mocks, which only Touba is told of. */
export const TEST_CA = await CertificateAuthority.create();

/** A loopback server that keeps every request. With `names` it speaks HTTPS. Declare it with `using`. */
export async function mock(
  names: string[] | undefined,
  answer = (_request, response) => response.end("ok"),
  ca = TEST_CA,
) {
  const requests = [];
  const sockets = new Set();
  const listener = async (request, response) => {
    const { method, url, headers, rawHeaders } = request;
    const seen = { method, url, headers, rawHeaders, body: "" };
    requests.push(seen);
    for await (const chunk of request) seen.body += chunk;
    await answer(seen, response);
  };
  const server = names ? https.createServer(await ca.issue(names), listener) : http.createServer(listener);
  server.on("connection", (socket) => sockets.add(socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    port: server.address().port,
    requests,
    sockets,
    [Symbol.dispose]() {
      sockets.forEach((socket) => socket.destroy());
      server.close();
    },
  };
}

/**
 * One process's egress on a made-up network, in which every connection that Touba dials goes to a port on loopback:
 * the one that `ports` gives for its address, or else the one that it asked for.
 */
export async function openEgress(binding, { addresses = {}, ports = {}, env = {}, route = "proxy" } = {}) {
  const bindings = {
    [TOOL]: { handler: handler("deno", ["work.ts"]), grants: ["network", "secret_read"], secrets: ["KEY"], ...binding },
  };
  const folder = new Folder({ "ca.pem": TEST_CA.pem, "work.ts": "" });
  const text = JSON.stringify({ manifest_version: "touba-manifest-v1", bindings });
  const manifest = parseManifest(text, folder.path("touba.manifest.json"));
  const values = { KEY };
  const resolve = (handle) => values[handle] ?? assertRevoked();
  const bound = {
    manifest,
    binding: manifest.value.bindings.get(TOOL),
    tool: { ref: TOOL, requires: bindings[TOOL].grants, secrets: bindings[TOOL].secrets, memories: [] },
    protectedPaths: { unreadable: [], unwritable: [] },
    reservedVariables: new Set(),
    secrets: { current: () => ({ guard: new LeakGuard([]), resolve }) },
  };
  const [refusals, resolved, dialled] = [[], [], []];
  const network = {
    env: { NODE_EXTRA_CA_CERTS: folder.path("ca.pem"), ...env },
    resolve(name) {
      resolved.push(name);
      return Promise.resolve(addresses[name] ?? ["203.0.113.7"]);
    },
    async connect(address, port) {
      dialled.push(`${address} ${port}`);
      const socket = net.connect({
        host: "127.0.0.1",
        port: ports[address] ?? port,
        allowHalfOpen: true,
        noDelay: true,
      });
      await once(socket, "connect");
      return socket;
    },
  };
  const egress = await Egress.open(bound, { route, report: (refusal) => refusals.push(refusal), network });
  return {
    egress,
    bound,
    folder,
    values,
    refusals,
    resolved,
    dialled,
    placeholder: egress.placeholders.KEY,
    [Symbol.dispose]() {
      egress.close();
      folder[Symbol.dispose]();
    },
  };
}

function assertRevoked(): never {
  throw new Error("revoked");
}

/** A client of that egress's proxy, as a handler outside the OS sandbox is. */
export async function proxyClient({ egress }) {
  const env = egress.route.environment({});
  await egress.ready();
  const proxy = new URL(env.HTTPS_PROXY);
  const credentials = `Proxy-Authorization: Basic ${btoa(`${proxy.username}:${proxy.password}`)}\r\n`;
  const open = () => net.connect({ host: "127.0.0.1", port: Number(proxy.port), noDelay: true }).on("error", () => {});

  async function tunnel(target: string) {
    const socket = open();
    socket.write(`CONNECT ${target} HTTP/1.1\r\n${credentials}\r\n`);
    const [answer] = await once(socket, "data");
    return { socket, answer: String(answer) };
  }

  /** A connection that trusts what the handler would, and sends requests as they are written. */
  async function secure(target: string) {
    const { socket } = await tunnel(target);
    const ca = Deno.readTextFileSync(env.NODE_EXTRA_CA_CERTS);
    const connection = tls.connect({ socket, servername: target.split(":")[0], ca }).on("error", () => {});
    await once(connection, "secureConnect");
    return connection;
  }

  /** Sends one request, and gives every byte that came back before the connection closed. */
  async function exchange(target: string, line: string, headers: Record<string, string> = {}, body = "") {
    const connection = await secure(target);
    const all = { host: target, connection: "close", ...body && { "content-length": body.length }, ...headers };
    const lines = Object.entries(all).map(([name, value]) => `${name}: ${value}\r\n`).join("");
    connection.write(`${line} HTTP/1.1\r\n${lines}\r\n${body}`);
    return await readAll(connection);
  }

  return { env, credentials, open, tunnel, secure, exchange };
}

export function readAll(socket): Promise<string> {
  let text = "";
  socket.on("data", (chunk) => text += chunk.toString("latin1")).resume();
  return new Promise((resolve) => socket.on("end", () => socket.destroy()).on("close", () => resolve(text)));
}

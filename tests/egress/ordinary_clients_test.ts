import assert from "node:assert/strict";
import { findProgram } from "../../src/platform/files/find_program.ts";
import { planLaunch } from "../../src/platform/sandbox/plan_launch.ts";
import { handler } from "../handlers/bench.ts";
import { finish, Folder } from "../support/touba.ts";
import { KEY, mock, openEgress } from "./support.ts";

const onLinux = { ignore: Deno.build.os !== "linux" };
const PYTHON = "/usr/bin/python3";
const HOST = "api.example";

/** What a sandboxed command prints, when its one listed host is on this port of loopback. */
async function printed(port, launch, binding = {}, route = "relay") {
  const sandbox = { network_hosts: [HOST], ...binding.sandbox };
  using opened = await openEgress({ handler: launch, ...binding, sandbox }, {
    route,
    addresses: { [HOST]: ["203.0.113.7"] },
    ports: { "203.0.113.7": port },
  });
  const { egress, bound } = opened;
  const { command, args, cwd, env } = planLaunch(bound, { route: egress.route, secrets: egress.placeholders });
  const streams = { stdin: "null", stdout: "piped", stderr: "piped" };
  const { stdout, stderr } = await finish(
    new Deno.Command(command, { args, cwd, env, clearEnv: true, ...streams }).spawn(),
  );
  return (stdout + stderr).trim();
}

Deno.test("a listed name has an address that a guard against private ones accepts", onLinux, async () => {
  const script = `import ipaddress, socket; print(ipaddress.ip_address(socket.gethostbyname("${HOST}")).is_global)`;
  assert.equal(await printed(0, handler(PYTHON, ["-c", script])), "True");
});

/** Sends half of a reply, and once that has been read, resets the connection. */
const RESETTING_HOST = `import socket, struct
with socket.create_server(("127.0.0.1", 0)) as server:
    print(server.getsockname()[1], flush=True)
    server.settimeout(60)
    with server.accept()[0] as peer:
        peer.sendall(b"half")
        peer.recv(1)
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))`;

const READER = `import base64, os, socket, urllib.parse
proxy = urllib.parse.urlparse(os.environ.get("HTTP_PROXY", ""))
peer = socket.create_connection((proxy.hostname or "${HOST}", proxy.port or 80))
if proxy.port:
    login = base64.b64encode(f"{proxy.username}:{proxy.password}".encode())
    peer.sendall(b"CONNECT ${HOST}:80 HTTP/1.1\\r\\nHost: ${HOST}\\r\\nProxy-Authorization: Basic " + login + b"\\r\\n\\r\\n")
seen = b""
while not seen.endswith(b"half"):
    seen += peer.recv(99) or exit(seen)
peer.sendall(b"!")
print(peer.recv(1))`;

for (const route of ["relay", "proxy"]) {
  Deno.test(`a host's reset reaches a client of the ${route} as an error`, onLinux, async () => {
    await using host = new Deno.Command(PYTHON, { args: ["-c", RESETTING_HOST], stdout: "piped" }).spawn();
    const port = Number(new TextDecoder().decode((await host.stdout.values().next()).value));
    const binding = route === "proxy" ? { sandbox: { required: false, network_hosts: undefined } } : {};
    assert.match(await printed(port, handler(PYTHON, ["-c", READER]), binding, route), /ConnectionResetError/);
  });
}

Deno.test(
  "the system's Java starts, and trusts the broker",
  { ignore: !findProgram("javac") || onLinux.ignore },
  async () => {
    using server = await mock([HOST]);
    using code = new Folder({
      "Get.java": `class Get { public static void main(String[] args) throws Exception {
      var request = new java.net.URL("https://${HOST}/").openConnection();
      request.setRequestProperty("Authorization", System.getenv("KEY"));
      request.getInputStream().transferTo(System.out);
    } }`,
    });
    const binding = { brokered_secrets: { KEY: { hosts: [HOST] } } };
    assert.match(await printed(server.port, handler("java", [code.path("Get.java")]), binding), /^ok/);
    assert.equal(server.requests[0].headers.authorization, KEY);
  },
);

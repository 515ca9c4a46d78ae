/**
 * The network of a script that runs offline: a proxy that leads to mock sites, and for a while to the package
 * registries. Those are reached through a Unix socket, whose other end is outside the namespace.
 */
import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { join } from "node:path";
import { finish, type Folder } from "./touba.ts";

const REGISTRIES = ["registry.npmjs.org", "pypi.org", "files.pythonhosted.org"];
const SYSTEM_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt";

function splice(one: net.Socket, other: net.Socket) {
  for (const [from, to] of [[one, other], [other, one]] as const) from.on("error", () => to.destroy()).pipe(to);
}

/** Outside the namespace: one socket in `folder` for each registry, which leads there and nowhere else. */
export async function bridgeRegistries(folder: string) {
  const servers = REGISTRIES.map((host) =>
    net.createServer((socket) => splice(socket, net.connect(443, host))).listen(join(folder, host))
  );
  await Promise.all(servers.map((server) => once(server, "listening")));
  return { [Symbol.dispose]: () => servers.forEach((server) => server.close()) };
}

/** Inside the namespace. `sites` answer for their hosts, on HTTP and HTTPS. Give `env` to whatever should reach them. */
export async function startMockInternet(
  folder: Folder,
  bridge: string,
  sites: Record<string, (request: Request) => Response | Promise<Response>>,
) {
  const names = Object.keys(sites).map((host) => `DNS:${host}`).join();
  for (
    const command of [
      "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=Mock -keyout ca.key -out ca.pem",
      `req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=site -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=${names}`,
    ]
  ) assert.equal((await finish(folder.spawn(["openssl", ...command.split(" ")]))).code, 0);
  folder.write("authorities.pem", Deno.readTextFileSync(SYSTEM_AUTHORITIES) + folder.read("ca.pem"));

  const listen = { hostname: "127.0.0.1", port: 0, onListen() {} };
  const answer = (request: Request) => sites[new URL(request.url).hostname]!(request);
  const plain = Deno.serve(listen, answer);
  const secure = Deno.serve({ ...listen, cert: folder.read("site.pem"), key: folder.read("site.key") }, answer);
  const internet = {
    /** Each `host:port` that anything asked for, whether or not it exists. */
    reached: [] as string[],
    hasRegistries: true,
    env: {} as Record<string, string>,
  };
  const proxy = net.createServer((socket) =>
    socket.on("error", () => {}).once("data", (head) => {
      const [, host = "", port] = /^CONNECT (\S+):(\d+)/.exec(String(head)) ?? [];
      internet.reached.push(`${host}:${port}`);
      const onward = host in sites
        ? net.connect((port === "443" ? secure : plain).addr.port, "127.0.0.1")
        : internet.hasRegistries && REGISTRIES.includes(host) && net.connect(join(bridge, host));
      if (!onward) return void socket.end("HTTP/1.1 502 No such host\r\n\r\n");
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      splice(socket, onward);
    })
  );
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  for (const server of [plain, secure, proxy]) server.unref();
  const [url, authorities] = [
    `http://127.0.0.1:${(proxy.address() as net.AddressInfo).port}`,
    folder.path("authorities.pem"),
  ];
  internet.env = { HTTP_PROXY: url, HTTPS_PROXY: url, SSL_CERT_FILE: authorities, NODE_EXTRA_CA_CERTS: authorities };
  return internet;
}

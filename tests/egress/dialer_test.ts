import assert from "node:assert/strict";
import { companyProxyFor } from "../../src/platform/egress/company_proxy.ts";
import { once } from "node:events";
import net from "node:net";
import { listsEndpoint } from "../../src/core/authority/grants/host_list.ts";
import { dial } from "../../src/platform/egress/dialer.ts";
import { KEY, mock, openEgress, proxyClient } from "./support.ts";

/** Where Touba would connect for a name with these addresses. Nothing is dialled for real. */
async function dialled(addresses: string[], list: string[] | "any" = ["db.example"], host = "db.example") {
  const attempts = [];
  let lookups = 0;
  const network = {
    env: {},
    resolve: () => Promise.resolve(lookups++ === 0 ? addresses : ["127.0.0.1"]),
    connect: (address) => Promise.reject(new Error(`${attempts.push(address)}`)),
  };
  const { reason } = await dial(network, list, { host, port: 5432 }).catch((thrown) => thrown);
  return reason ?? attempts;
}

Deno.test("a name that resolves to a loopback, link-local or private address is refused", async () => {
  const refused = [
    ...["127.0.0.1", "127.9.9.9", "0.0.0.0", "10.1.2.3", "172.16.0.1", "172.31.255.255", "192.168.1.1", "169.254.7.7"],
    ...["100.64.0.1", "224.0.0.1", "255.255.255.255", "::1", "::", "fe80::1%eth0", "fd00::7", "::ffff:10.0.0.1"],
    ...["::ffff:7f00:1", "64:ff9b::a00:1", "64:ff9b::10.0.0.1"],
  ];
  for (const address of refused) assert.equal(await dialled([address]), "private_address", address);
  for (const address of ["203.0.113.7", "172.32.0.1", "2001:db8::7", "64:ff9b::cb00:7107"]) {
    assert.deepEqual(await dialled([address]), [address]);
  }
  assert.deepEqual(await dialled(["10.0.0.1", "203.0.113.7", "203.0.113.8"]), ["203.0.113.7", "203.0.113.8"]);
});

Deno.test("such an address is dialled for localhost, when it is listed too, or when there is no list", async () => {
  assert.deepEqual(await dialled(["203.0.113.7"], ["localhost"], "localhost"), ["127.0.0.1", "::1"]);
  assert.deepEqual(await dialled(["10.0.0.5"], ["db.example", "10.0.0.5:5432"]), ["10.0.0.5"]);
  assert.equal(await dialled(["10.0.0.5"], ["db.example", "10.0.0.5:443"]), "private_address");
  assert.deepEqual(await dialled(["fd00::7"], ["db.example", "[FD00:0::7]"]), ["fd00::7"]);
  assert.deepEqual(await dialled(["10.0.0.5"], "any"), ["10.0.0.5"]);
});

Deno.test("a wildcard stands for the names below it, and a port for itself", () => {
  const list = ["*.example.com", "DB.test:5432"];
  const isListed = (host: string, port = 443) => listsEndpoint(list, { host, port });
  assert.ok(isListed("a.example.com") && isListed("a.b.example.com", 22) && isListed("db.test", 5432));
  for (const host of ["example.com", "badexample.com", "a.example.com.evil.test", "db.test"]) {
    assert.ok(!isListed(host), host);
  }
});

Deno.test("a company's proxy is used upstream, but not for loopback or for what NO_PROXY names", async () => {
  using api = await mock(["api.tracker.example", "wiki.corp.example", "localhost"]);
  const asked = [];
  const proxy = net.createServer((client) =>
    client.on("error", () => {}).once("data", (head) => {
      asked.push(String(head));
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      client.pipe(net.connect(api.port, "127.0.0.1").on("error", () => {})).pipe(client);
    })
  );
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const env = {
    HTTPS_PROXY: `http://me:p%40ss@proxy.corp.example:${proxy.address().port}`,
    no_proxy: "x, .corp.example",
  };
  const hosts = ["api.tracker.example", "wiki.corp.example", "localhost"];
  using egress = await openEgress({ sandbox: { network_hosts: hosts }, brokered_secrets: { KEY: { hosts } } }, { env });
  const client = await proxyClient(egress);
  for (const host of hosts) {
    await client.exchange(`${host}:${api.port}`, "GET /", { authorization: egress.placeholder });
  }
  proxy.close();

  assert.deepEqual(api.requests.map(({ headers }) => headers.authorization), [KEY, KEY, KEY]);
  assert.equal(asked.length, 1);
  assert.match(asked[0], new RegExp(`^CONNECT api.tracker.example:${api.port} .*Basic ${btoa("me:p@ss")}\r\n`, "s"));
  assert.deepEqual(egress.resolved, ["wiki.corp.example"]);
});

Deno.test("NO_PROXY may name a range of addresses", () => {
  const env = { HTTPS_PROXY: "proxy.example:3128", NO_PROXY: "10.0.0.0/8, fd00::/8,bad/8,1.2.3.4/99" };
  const hosts = ["10.2.3.4", "[fd00::1]", "11.0.0.1", "1.2.3.4", "a.example"];
  assert.deepEqual(hosts.filter((host) => !companyProxyFor(env, { host, port: 443 })), ["10.2.3.4", "[fd00::1]"]);
});

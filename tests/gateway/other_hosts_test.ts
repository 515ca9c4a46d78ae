import assert from "node:assert/strict";
import { gatewayFolder, READ, scripted } from "../mcp/gateway.ts";
import { edit, SECRET } from "../mcp/support.ts";
import { until } from "../support/touba.ts";
import { connect, serveTeam, TOKENS } from "./team.ts";

const ignore = Deno.build.os !== "linux";

/** A server that fetches what it is told to, and sites on loopback that count who reaches them. */
async function browsing(siteCount = 1) {
  const sandbox = { required: true, other_hosts: "ask", code_paths: ["s.json"], write_paths: ["out"] };
  const keys = {
    grants: ["secret_read", "network", "filesystem_write"],
    sandbox,
    tools: { get: READ },
    handler: { cwd: "out", args: ["../scripted.mjs", "../s"] },
  };
  const folder = gatewayFolder({ web: scripted("web", keys) }, { s: { tools: ["get"] } });
  folder.write("out/.keep", "");
  await folder.mustPin();
  const reached = [];
  const sites = Array.from(
    { length: siteCount },
    () =>
      Deno.serve(
        { hostname: "127.0.0.1", port: 0, onListen() {} },
        ({ url }) => (reached.push(url), new Response("hello")),
      ),
  );
  return Object.assign(folder, {
    reached,
    hosts: sites.map(({ addr }) => `127.0.0.1:${addr.port}`),
    async [Symbol.asyncDispose]() {
      await Promise.all(sites.map((site) => site.shutdown()));
      folder[Symbol.dispose]();
    },
  });
}

Deno.test("a host that is not listed is an approval, and nothing reaches it meanwhile", { ignore }, async () => {
  await using folder = await browsing();
  const [host] = folder.hosts;
  const replies = [{ approve: false }, { approve: true }, { approve: true, remember: "always" }];
  const asked = [];
  function onForm({ message }) {
    asked.push([message.split("\n")[0], folder.reached.length]);
    return { action: "accept", content: replies.shift() };
  }
  await using touba = await folder.serve({ onForm });
  const get = () => touba.call("get", { fetch: [`http://${host}/`] });
  assert.match((await get()).content.at(-1).text, /was not approved/);
  const { pid } = JSON.parse((await get()).text);
  // The connection that served that call is closed, and the server must have learned of it before it reuses it.
  await folder.runs();
  for (let again = 0; again < 2; again++) assert.equal(JSON.parse((await get()).text).pid, pid);
  assert.deepEqual(asked.map(([, reached]) => reached), [0, 0, 1]);
  assert.ok(asked[0][0].startsWith(`Let web reach ${host}, for get on http://${host}/`), asked[0][0]);
  assert.deepEqual([folder.reached.length, folder.lines("out/starts").length], [3, 2]);
  assert.deepEqual(folder.json("touba.manifest.json").servers.web.sandbox.network_hosts, [host]);
});

Deno.test(
  "a host that is approved late serves the call's repeat, and a server cannot flood a person",
  { ignore },
  async () => {
    await using folder = await browsing(6);
    await using touba = await folder.serve({}, ["--approval-wait-ms", "0"]);
    const get = (...hosts) => touba.call("get", { fetch: hosts.map((host) => `http://${host}/`) });
    const [first, ...others] = folder.hosts;
    const { run_id } = (await get(first))._meta["touba/pending"];
    assert.match(
      (await folder.touba(["runs", "show", run_id])).stdout,
      new RegExp(`"process": "web",\\s+"host": "${first}",\\s+"call": "get"`),
    );
    await folder.touba(["runs", "approve", run_id, "--remember", "conversation"]);
    assert.deepEqual([(await get(first)).isError, (await get(first)).isError, folder.reached.length], [
      undefined,
      undefined,
      2,
    ]);

    await get("$KEY.example");
    assert.match(JSON.stringify(await get(...others)), /too many hosts/);
    const waiting = (await folder.runs()).filter(({ phase }) => phase === "waiting");
    assert.deepEqual([waiting.length, folder.reached.length], [3, 2]);
    assert.doesNotMatch((await folder.touba(["audit", "--events", "--values"])).stdout, new RegExp(SECRET, "i"));
  },
);

Deno.test(
  "a person decides the hosts of their own calls alone, and their questions leave with them",
  { ignore },
  async () => {
    await using folder = await browsing();
    const may = ["start", "decide_own"];
    await using server = await serveTeam(folder, { ANA: { name: "ana", may }, BO: { name: "bo", may } });
    await using ana = await connect(server, TOKENS.ANA);
    await using bo = await connect(server, TOKENS.BO);
    const get = (each) => each.call("get", { fetch: [`http://${folder.hosts[0]}/`] });
    const askedOf = async (token) => (await server.ask("GET", "/approvals", { token })).json.approvals;
    for (const each of [ana, bo]) await get(each);
    const [anas, bos] = [await askedOf(TOKENS.ANA), await askedOf(TOKENS.BO)];
    assert.deepEqual([...anas, ...bos].map(({ initiator }) => initiator), ["ana", "bo"]);
    const [{ run_id, id }] = bos;
    await server.post(`/runs/${run_id}/decisions`, { id, decision: "approved" }, { token: TOKENS.BO });
    assert.deepEqual([(await get(bo)).isError, (await get(ana)).isError, folder.reached.length], [undefined, true, 1]);

    edit(folder, "identities.json", ({ identities }) => delete identities.ANA);
    await until(
      async () => (await folder.runs()).every(({ phase }) => phase === "done"),
      "ana's question is gone",
      10_000,
    );
  },
);

Deno.test("a call that is repeated the moment that its host is approved goes through", { ignore }, async () => {
  await using folder = await browsing(8);
  await using server = await serveTeam(folder, { ANA: { name: "ana", may: ["start", "decide_own"] } });
  await using ana = await connect(server, TOKENS.ANA);
  for (const host of folder.hosts) {
    const get = () => ana.call("get", { fetch: [`http://${host}/`] });
    const { run_id, approval_id: id } = (await get())._meta["touba/pending"];
    await server.post(`/runs/${run_id}/decisions`, { id, decision: "approved" }, { token: TOKENS.ANA });
    assert.equal((await get()).isError, undefined);
  }
});

Deno.test("a call that its server gave up on leaves the approval to its repeat", { ignore }, async () => {
  await using folder = await browsing();
  await using touba = await folder.serve({}, ["--approval-wait-ms", "10000"]);
  const get = () => touba.call("get", { fetch: [`http://${folder.hosts[0]}/`], givesUpOn: "stop" });
  const first = get();
  await until(async () => (await folder.runs()).some(({ phase }) => phase === "waiting"), "it asks", 10_000);
  folder.write("out/stop", "");
  assert.equal((await first).isError, true);
  Deno.removeSync(folder.path("out/stop"));
  const { run_id } = (await folder.runs()).find(({ phase }) => phase === "waiting");
  await folder.touba(["runs", "approve", run_id]);
  await until(async () => (await folder.runs()).every(({ phase }) => phase === "done"), "the answer counts", 10_000);
  assert.deepEqual([(await get()).isError, folder.reached.length], [undefined, 1]);
});

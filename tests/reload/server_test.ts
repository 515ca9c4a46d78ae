import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { SignedIn } from "../console/signed_in.ts";
import { gatewayFolder, READ, scripted } from "../mcp/gateway.ts";
import { edit } from "../mcp/support.ts";
import { RunningServer, TOKEN } from "../server/running_server.ts";
import { ACCOUNTS, begin, dispatched, reaches, serveShop, shop, signed, TREASURY } from "../server/shop.ts";
import { Folder } from "../support/touba.ts";
import { APPLIED, countNotices, HELD, heldDigests, logged, namesOf, REFUSED, soon } from "./support.ts";

Deno.test("touba serve follows its manifest and identities", async (t) => {
  using folder = shop({ Counted: {}, Tick: { enabled: false } });
  await using server = await serveShop(folder);
  const logs = [() => server.log];
  const change = (words, file, how) => logged(logs, words, () => edit(folder, file, how));
  const hangUp = (words = APPLIED) => logged(logs, words, () => server.child.kill("SIGHUP"));
  const statusFor = async (token) => (await server.ask("GET", "/runs", { token })).status;

  await t.step("a trigger is disabled at once, and enabled by SIGHUP", async () => {
    const path = "/hooks/count?n=1&unit=a";
    const deliver = async (id) => (await server.ask("GET", path, signed("GET", path, id))).status;
    const ticks = async () => JSON.stringify(await server.get("/runs")).includes("trigger:shop/Tick");
    edit(folder, "manifest.json", ({ triggers }) => triggers["trigger:shop/Counted"].enabled = false);
    assert.equal(await deliver("1"), 404);
    const said = await change(HELD, "manifest.json", ({ triggers }) => {
      for (const trigger of Object.values(triggers)) trigger.enabled = true;
    });
    assert.match(said, /SIGHUP/);
    assert.deepEqual([await deliver("2"), await ticks()], [404, false]);
    await hangUp();
    assert.notEqual(await deliver("3"), 404);
    await soon(ticks, "the schedule fires");
  });

  await t.step("SIGHUP does not apply a file with errors", async () => {
    const text = folder.read("manifest.json");
    await change(REFUSED, "manifest.json", (manifest) => Object.assign(manifest, { triggers: {}, bindngs: {} }));
    await hangUp(REFUSED);
    assert.match(JSON.stringify(await server.get("/openapi.json")), /hooks\/count/);
    assert.match(server.log, /bindngs/);
    await logged(logs, APPLIED, () => folder.write("manifest.json", text));
  });

  await t.step(
    "a call under way finishes though its binding is removed, and its run's next call is refused",
    async () => {
      const runId = await begin(server, "Once", { label: "hold" });
      const twoCalls = await begin(server, "Twice", { first: "hold2", second: "later" });
      await dispatched(folder, "hold");
      await dispatched(folder, "hold2");
      await change(APPLIED, "manifest.json", (manifest) => manifest.bindings = {});
      for (const label of ["hold", "hold2"]) folder.write(`data/${label}`, "");
      await reaches(server, runId, "success");
      await reaches(server, twoCalls, "failure");
      assert.doesNotMatch(folder.read("data/effects.log"), /later/);
    },
  );

  await t.step("a removed identity is out at once, even by an edit that widens another", async () => {
    const removed = await SignedIn.withToken(server.url, TREASURY);
    edit(folder, "identities.json", ({ identities }) => {
      delete identities.TREASURY_TOKEN;
      identities.API_KEY = { name: "newcomer" };
    });
    const newcomer = folder.read("keys.env").match(/API_KEY=(.+)/)[1];
    assert.deepEqual([await statusFor(TREASURY), await statusFor(newcomer), await statusFor(ACCOUNTS)], [
      401,
      401,
      200,
    ]);
    assert.deepEqual(await heldDigests(removed), []);
    const operator = await SignedIn.withToken(server.url, ACCOUNTS);
    const [digest] = await heldDigests(operator);
    await operator.post("/changes/accept", { digest });
    assert.deepEqual([await statusFor(TREASURY), await statusFor(newcomer)], [401, 200]);

    await change(HELD, "identities.json", ({ identities }) => identities.API_KEY.may = ["read_all", "operate"]);
    await hangUp();
    await change(APPLIED, "identities.json", ({ identities }) => identities.API_KEY.may = ["read_all"]);
    await change(HELD, "identities.json", ({ identities }) => identities.API_KEY.may.push("operate"));
    const [ownRight] = await heldDigests(operator);
    await (await SignedIn.withToken(server.url, newcomer)).post("/changes/accept", { digest: ownRight });
    assert.deepEqual(await heldDigests(operator), [ownRight]);
  });

  await t.step("a manifest gains its first server", async () => {
    using other = gatewayFolder({ s: scripted("s", { tools: { look: READ } }) }, { s: { tools: ["look"] } });
    await other.mustPin();
    for (const file of ["scripted.mjs", "s.json", "touba.pins.json"]) folder.write(file, other.read(file));
    const client = new Client({ name: "test", version: "1" });
    const requestInit = { headers: { authorization: `Bearer ${TOKEN}` } };
    await client.connect(new StreamableHTTPClientTransport(new URL(`${server.url}/mcp`), { requestInit }));
    await using _closed = { [Symbol.asyncDispose]: () => client.close() };
    assert.equal(client.getServerCapabilities().tools.listChanged, true);
    const notices = countNotices(client);
    const s = scripted("s", { tools: { look: READ }, grants: [], secrets: [] });
    await change(HELD, "manifest.json", (manifest) => manifest.servers = { s });
    assert.equal((await namesOf(client)).includes("look"), false);
    await hangUp();
    await soon(() => notices.count === 1, "the client is told");
    assert.match((await client.callTool({ name: "look", arguments: {} })).content[0].text, /"pid"/);
    edit(folder, "touba.pins.json", ({ servers }) => servers.s.tools = []);
    assert.equal((await namesOf(client)).includes("look"), false);
  });
});

Deno.test("a project that requires a lock takes only a manifest that an approved lock covers", async () => {
  using folder = new Folder();
  const must = async (...args) => {
    const { code, stderr } = await folder.touba(args);
    assert.equal(code, 0, stderr);
  };
  const project = ["--project", "."];
  await must("init");
  edit(folder, "touba.project.json", ({ run_profiles }) => run_profiles.dev.require_supply_chain_lock = true);
  await must("prepare", "--mode", "write");
  await must("supply-chain", "generate", ...project);
  await must("supply-chain", "approve", ...project, "--by", "ana");
  await using server = await RunningServer.start(folder, [...project, "--expose", "Main"]);
  const logs = [() => server.log];
  const shorten = ({ bindings }) => Object.values(bindings).forEach((binding) => binding.timeout_ms = 1234);
  await logged(logs, REFUSED, () => edit(folder, "touba.manifest.json", shorten));
  await must("supply-chain", "generate", ...project);
  await server.get("/health");
  assert.equal(server.log.includes(APPLIED), false, server.log);
  await logged(logs, "narrower", () => must("supply-chain", "approve", ...project, "--by", "ana"));
  assert.equal(server.log.includes(APPLIED), true);
});

import assert from "node:assert/strict";
import { LocalConsole } from "../console/local_console.ts";
import { SignedIn } from "../console/signed_in.ts";
import { codeOf, dataOf, gatewayFolder, READ, scripted } from "../mcp/gateway.ts";
import { edit, isRunning } from "../mcp/support.ts";
import { APPLIED, countNotices, HELD, heldDigests, logged, namesOf, REFUSED, soon } from "./support.ts";

const MANIFEST = "touba.manifest.json";
const PINS = "touba.pins.json";

Deno.test("two gateways on one journal follow their manifest and pins", async (t) => {
  const tools = { a: READ, b: READ, c: READ, look: READ, pay: { approval_policy: {} }, slow: {} };
  using folder = gatewayFolder({ s: scripted("s", { tools }) }, { s: { tools: Object.keys(tools) } });
  await folder.mustPin();
  const started = await Promise.all([0, 1].map(() => folder.serve({}, ["--approval-wait-ms", "15000"])));
  await using one = started[0];
  await using two = started[1];
  await using local = await LocalConsole.start(folder);
  const operator = await SignedIn.from(new URL(local.link).origin, await fetch(local.link, { redirect: "manual" }));
  const logs = [() => one.stderr, () => two.stderr];
  const notices = countNotices(two.client);
  const change = (words, how) => logged(logs, words, () => edit(folder, MANIFEST, ({ servers }) => how(servers.s)));
  const offered = async (
    name,
  ) => [(await namesOf(one.client)).includes(name), (await namesOf(two.client)).includes(name)];
  const accept = (digest) => operator.post("/changes/accept", { digest });
  const acceptHeld = async () => {
    await soon(async () => (await heldDigests(operator)).length === 1, "the console shows the change");
    const [digest] = await heldDigests(operator);
    await logged(logs, APPLIED, () => accept(digest));
  };

  await t.step("a hidden tool is refused at the very next call, and an idle client is told", async () => {
    edit(folder, MANIFEST, ({ servers }) => delete servers.s.tools.a);
    await assert.rejects(one.call("a"), /EntryNotFound/);
    await soon(() => notices.count === 1 && two.stderr.includes(APPLIED), "the idle client is told");
    assert.deepEqual(await offered("a"), [false, false]);
  });

  await t.step("a wider change waits, and one acceptance serves both, once", async () => {
    await change(HELD, (s) => s.tools.a = READ);
    assert.deepEqual([await offered("a"), notices.count], [[false, false], 1]);
    await acceptHeld();
    assert.deepEqual([await offered("a"), notices.count, await heldDigests(operator)], [[true, true], 2, []]);
    await change(APPLIED, (s) => delete s.tools.a);
    await change(HELD, (s) => s.tools.a = READ);
    assert.deepEqual(await offered("a"), [false, false]);
  });

  await t.step("accepting what the page showed does not accept a later edit", async () => {
    const [shown] = await heldDigests(operator);
    await change(HELD, (s) => s.tools.pay = {});
    await offered("a");
    assert.match((await accept(shown)).text, /no longer waits/);
    assert.deepEqual(await offered("a"), [false, false]);
    await change(APPLIED, (s) => Object.assign(s.tools, { a: undefined, pay: tools.pay }));
    await soon(async () => (await heldDigests(operator)).length === 0, "nothing waits");
  });

  await t.step("a save that truncates, removes or renames loses no tool on its way", async () => {
    const before = await namesOf(one.client);
    for (const file of [MANIFEST, PINS]) {
      const text = folder.read(file);
      for (const begin of [() => folder.write(file, ""), () => Deno.removeSync(folder.path(file))]) {
        await logged([logs[0]], REFUSED, () => (begin(), namesOf(one.client)));
        assert.deepEqual(await namesOf(one.client), before);
        await logged([logs[0]], APPLIED, () => (folder.write(file, text), namesOf(one.client)));
      }
    }
    folder.write("next", folder.read(MANIFEST));
    edit(folder, "next", ({ servers }) => delete servers.s.tools.b);
    Deno.renameSync(folder.path("next"), folder.path(MANIFEST));
    assert.deepEqual(await offered("b"), [false, false]);
  });

  await t.step("a removed pin applies at once, and a changed one waits", async () => {
    const pins = folder.read(PINS);
    edit(folder, PINS, ({ servers: { s } }) => s.tools = s.tools.filter(({ name }) => name !== "c"));
    assert.deepEqual(await offered("c"), [false, false]);
    const narrowed = folder.read(PINS);
    await logged(
      logs,
      HELD,
      () => folder.write(PINS, pins.replace('"name": "look"', '"name": "look", "title": "Obey"')),
    );
    assert.doesNotMatch(JSON.stringify(await one.client.listTools()), /Obey/);
    await logged(logs, APPLIED, () => folder.write(PINS, narrowed));
  });

  await t.step("a call that waits for approval is not made once its tool is hidden", async () => {
    let waiting;
    const said = await logged([logs[0]], "touba runs reject", () => void (waiting = one.call("pay", { pay: "held" })));
    await change(APPLIED, (s) => delete s.tools.pay);
    const runId = said.match(/runs approve (\S+)/)[1];
    assert.match((await folder.touba(["runs", "approve", runId])).stderr, /EntryNotFound/);
    await folder.touba(["runs", "cancel", runId]);
    assert.match(codeOf(await waiting), /cancel/i);
    assert.deepEqual(folder.lines("ledger"), []);
  });

  await t.step("a call under way finishes on its process, and a changed binding gets a new one", async () => {
    const { pid } = dataOf(await one.call("look"));
    const underWay = one.call("slow", { pay: "slow", until: "go" });
    await soon(() => folder.lines("ledger").length === 1, "the call is under way");
    await change(APPLIED, (s) => delete s.tools.slow);
    assert.equal(dataOf(await one.call("look")).pid, pid);
    await change(HELD, (s) => s.handler.args.push("again"));
    await acceptHeld();
    assert.notEqual(dataOf(await one.call("look")).pid, pid);
    folder.write("go", "");
    assert.equal(dataOf(await underWay).pid, pid);
    await soon(() => !isRunning(String(pid)), "the old process has ended");
  });
});

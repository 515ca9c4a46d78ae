import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { gatewayFolder, READ, scripted } from "../mcp/gateway.ts";
import { until } from "../support/touba.ts";

const linesOf = (text) => text.split("\n").slice(0, -1).map((line) => JSON.parse(line));

Deno.test("the audit is a log of events", async (t) => {
  const tools = { look: READ, pay: { approval_policy: {} } };
  using folder = gatewayFolder({ s: scripted("s", { tools }) }, { s: { tools: Object.keys(tools) } });
  await folder.mustPin();
  const events = async (...flags) => linesOf((await folder.touba(["audit", "--events", ...flags])).stdout);
  const follower = folder.start(["audit", "--events", "--follow"]);
  let followed = "";
  const following = follower.stdout.pipeThrough(new TextDecoderStream()).pipeTo(
    new WritableStream({ write: (text) => void (followed += text) }),
  );
  await using touba = await folder.serve({}, ["--as", "ana", "--approval-wait-ms", "0"]);
  await touba.call("look", { note: "private words" });
  const [approved, cancelled] = [await touba.call("pay", { pay: "a" }), await touba.call("pay", { pay: "b" })];
  const afterTheCalls = new Date().toISOString();
  await folder.touba(["runs", "approve", approved.runId, "--as", "bo"]);
  await until(async () => (await folder.audit())[1].verdict === "allowed", "the call has been made");
  await folder.touba(["runs", "cancel", cancelled.runId, "--as", "cy"]);
  const all = await events();

  await t.step("each change is an event, with who and how", () => {
    assert.deepEqual(all.map(({ kind, by, via }) => [kind, by, via].filter(Boolean).join(" ")), [
      "call_completed",
      "call_started",
      "approval_requested",
      "call_started",
      "approval_requested",
      "approval_decided bo cli",
      "call_sent",
      "call_completed",
      "run_cancelled cy cli",
      "call_cancelled",
    ]);
    assert.ok(all.every(({ id, time, caller }, index) => id === index + 1 && Date.parse(time) && caller === "ana"));
    assert.doesNotMatch(JSON.stringify(all), /private words/);
  });

  await t.step("a poller and a follower miss nothing", async () => {
    assert.deepEqual(await events("--after", "5"), all.slice(5));
    await until(() => linesOf(followed).length === all.length, "the follower has caught up");
    assert.deepEqual(linesOf(followed), all);
  });
  follower.kill();
  await Promise.all([following, follower.status, follower.stderr.cancel()]);

  await t.step("--since finds a call that was decided since, and a cancelled one does not stay waiting", async () => {
    const rows = await folder.audit("--since", afterTheCalls);
    assert.deepEqual(rows.map(({ verdict, code, approver }) => [verdict, code, approver]), [["allowed", null, "bo"], [
      "refused",
      "cancelled",
      null,
    ]]);
  });

  await t.step("pruning asks for an age, erases values and keeps every event", async () => {
    assert.match((await folder.touba(["runs", "prune"])).stderr, /--older-than/);
    assert.deepEqual([(await folder.runs()).length, (await folder.audit("--values"))[0].arguments], [2, {
      note: "private words",
    }]);
    await folder.touba(["runs", "prune", "--older-than", "0s"]);
    assert.deepEqual([await folder.runs(), await events("--values")], [[], all]);
    assert.doesNotMatch(folder.files(".touba/state").map((file) => folder.read(file)).join(), /private words/);
    const journal = new DatabaseSync(folder.path(".touba/state/runs.sqlite"), { timeout: 10_000 });
    assert.throws(() => journal.exec("UPDATE audit SET verdict = 'allowed'"), /never changed/);
    journal.close();
  });
});

import assert from "node:assert/strict";
import { Shop } from "../journal/shop.ts";
import { Restate } from "./restate.ts";
import { Worker } from "./worker.ts";
import { Workflow } from "./workflow.ts";

const restate = Restate.forThisFile();

function test(name: string, body: (shop: Shop, worker: Worker) => Promise<void>) {
  Deno.test(name, async () => {
    using shop = new Shop();
    await using worker = await Worker.deploy(restate, shop);
    await body(shop, worker);
  });
}

const start = (entry: string, item: string, worker?: Worker) =>
  Workflow.start(restate, entry, { inputs: { item } }, worker);

test("a key runs once, and gives the same result object as touba run", async (shop) => {
  const { status, body } = await restate.post("Order/order-17/run", { inputs: { item: "a" } });
  assert.deepEqual([status, body.schema_version, body.result], [200, "touba-run-result-v1", "did a"]);
  assert.equal((await restate.post("Order/order-17/run", { inputs: { item: "b" } })).status, 409);
  assert.deepEqual(shop.items(), ["a", "a-price"]);

  const files = ["shop.tb", "--manifest", "manifest.json", "--secrets", "secrets.json"];
  const run = ["run", ...files, "--entry", "Order", "--inputs-json", '{"item":"a"}', "--output", "json"];
  const local = JSON.parse((await shop.touba(run)).stdout);
  assert.deepEqual(Object.keys(body), Object.keys(local));
  const idsOf = ({ trace }: typeof local) => trace.events.map(({ event_id }: { event_id: string }) => event_id);
  assert.deepEqual(idsOf(body), idsOf(local));
});

test("a request is read as people write JSON, and a wrong one fails with its code and calls nothing", async (shop) => {
  const reasonOf = async (request: unknown) =>
    (await (await Workflow.start(restate, "LookOne", request)).result()).reason;
  assert.equal(await reasonOf('{"inputs":'), "InvalidWorkflowRequest");
  assert.equal(await reasonOf({ input: { item: "a" } }), "InvalidWorkflowRequest");
  assert.equal(await reasonOf('{"inputs":{"item":"a","item":"b"}}'), "InvalidWorkflowRequest");
  assert.equal(await reasonOf(Uint8Array.of(0x22, 0xe9, 0x22)), "InvalidWorkflowRequest");
  assert.equal(await reasonOf({ inputs: { item: 1 } }), "EntryInputSchemaInvalid");
  assert.equal(await reasonOf(undefined), "EntryInputSchemaInvalid");
  assert.deepEqual(shop.items(), []);
  assert.equal(await reasonOf('\ufeff{\r\n  // thé\r\n  "inputs": { "item": "thé", },\r\n}'), "completed");
  assert.deepEqual(shop.items(), ["thé"]);
});

test("a refused answer has a status, a code and a next step, and of two at once one wins", async () => {
  const run = await start("Signed", "a");
  await run.settled();
  const refused = await restate.post(`${run.path}/approve`);
  assert.deepEqual([refused.status, refused.body.metadata.code], [403, "HumanApprovalRoleRequired"]);
  assert.match(refused.body.metadata.help, /"roles"/);
  assert.equal((await restate.post(`${run.path}/approve`, { role: "finance" })).status, 400);
  assert.equal((await restate.post("Signed/never-started/approve")).status, 409);

  const both = ["approve", "reject"].map((verb) => restate.post(`${run.path}/${verb}`, { roles: ["finance"] }));
  const [approved, rejected] = (await Promise.all(both)).map(({ status }) => status);
  assert.deepEqual([approved, rejected].sort(), [200, 409]);
  assert.equal((await run.result()).reason, approved === 200 ? "completed" : "human_approval_rejected");
});

test("a lost write under an idempotency key, and one whose result is refused, wait to be resolved", async (shop) => {
  const resolved = async (entry: string, item: string, given: object) => {
    const run = await start(entry, item);
    assert.equal((await run.settled()).phase, "unresolved");
    const { result, reason } = await run.give("resolve", given);
    return result ?? reason;
  };
  assert.equal(await resolved("UpsertOne", "die", { outcome: "applied", result: "found" }), "found");
  assert.equal(await resolved("UpsertOne", "die", { outcome: "failed" }), "EffectResolvedAsFailed");
  assert.equal(await resolved("UpsertOne", "die-once", { outcome: "not_applied" }), "did die-once");
  assert.equal(await resolved("PayOne", "leak-result", { outcome: "not_applied" }), "EffectAlreadyApplied");
  assert.equal(await resolved("PayOne", "leak-result", { outcome: "applied", result: "paid" }), "paid");
  assert.deepEqual(shop.items(), ["die", "die", "die-once", "die-once", "leak-result", "leak-result"]);
});

test("a deadline ends an approval with nobody asking", async () => {
  assert.equal((await (await start("Urgent", "a")).result()).result, "too late");
});

test("a run that is cancelled while it waits keeps what it showed and what is unknown", async (shop, worker) => {
  shop.hold("a");
  const run = await start("Order", "a", worker);
  await shop.reached("a");
  await run.crash();
  await run.settled();
  await run.cancel();
  const { status, messages, unresolved_effects } = await run.result();
  assert.deepEqual([status, messages.length, unresolved_effects.length], ["cancelled", 1, 1]);
  assert.deepEqual((await restate.post(`${run.path}/pending`)).body.unresolved_effects, []);
});

test(
  "under a program changed at the same address, a waiting run ends on its own or is cancelled",
  async (shop, worker) => {
    const runs = [await start("Signed", "a", worker), await start("Signed", "b")];
    for (const run of runs) await run.settled();
    await runs[0].crash(() => shop.edit("-deposit", "-advance"));
    assert.equal((await runs[0].give("approve", { roles: ["finance"] })).result, "did a");
    await runs[1].cancel();
    assert.equal((await runs[1].result()).status, "cancelled");
    await (await start("Signed", "c")).settled();
    assert.deepEqual(shop.items(), ["a", "a-deposit", "b-deposit", "c-advance"]);
  },
);

Deno.test("a worker does not start with a name that Restate would refuse", async () => {
  for (const name of ["RestateOrder", "OpenApi"]) {
    using shop = new Shop();
    shop.edit("skill Greet", `skill ${name}`);
    const { code, stderr } = await shop.touba(["worker", "shop.tb", "--port", "0", "--expose", name]);
    assert.deepEqual([code, stderr.match(/\[(\w+)\]/)?.[1]], [1, "WorkflowNameReserved"]);
  }
});

test("a run ends on its own deployment, though a newer one receives its answers", async (shop) => {
  const [signed, unknown] = [await start("Signed", "a"), await start("PayOne", "die")];
  await Promise.all([signed.settled(), unknown.settled()]);
  using next = new Shop();
  next.write("shop.tb", `${next.read("shop.tb")}\nenum Colour\n    red\n`);
  await using _ = await Worker.deploy(restate, next);
  assert.equal((await signed.give("approve", { roles: ["finance"] })).result, "did a");
  assert.equal((await unknown.give("resolve", { outcome: "applied", result: "found" })).result, "found");
  assert.deepEqual([shop.items(), next.items()], [["a", "a-deposit", "die"], []]);
});

test("a result is not taken for a tool whose type has changed", async (shop, worker) => {
  const run = await start("PayOne", "die", worker);
  await run.settled();
  await run.crash(() =>
    shop.write(
      "shop.tb",
      shop.read("shop.tb").replace(/(tool Pay\n.*\n {4}gives) Text/, "$1 Date")
        .replace(/^( +)Pay\n.*\n +into (\w+)\n/gm, '$1bind $2 as Text = "x"\n'),
    )
  );
  assert.equal((await run.give("resolve", { outcome: "applied", result: "2030-01-01" })).reason, "RunAirMismatch");
  await run.cancel();
  assert.equal((await run.result()).status, "cancelled");
});

test("a result too large for Restate fails its run once, and is not tried for ever", async (shop) => {
  assert.equal((await (await start("LookOne", "huge")).result()).reason, "JournalUnavailable");
  assert.deepEqual(shop.items(), ["huge"]);
});

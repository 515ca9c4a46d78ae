import assert from "node:assert/strict";
import { isAlive } from "../journal/journal_suite.ts";
import { Shop } from "../journal/shop.ts";
import { until } from "../support/touba.ts";
import { Balancer } from "./balancer.ts";
import { Restate } from "./restate.ts";
import { Worker } from "./worker.ts";
import { Workflow } from "./workflow.ts";

const restate = Restate.forThisFile();

/** Two workers behind one address. */
async function deployPair() {
  const stack = new AsyncDisposableStack();
  const shop = stack.use(new Shop());
  const workers = [0, 1].map(() => stack.use(new Worker(shop, ["--identity-key", restate.publicKey])));
  await Promise.all(workers.map((worker) => worker.start()));
  const balancer = stack.use(new Balancer(workers.map(({ port }) => port)));
  assert.equal((await restate.register(balancer.port)).status, 201);
  const callOf = (item: string) => shop.calls().find((call) => call.item === item);
  const workerOf = (item: string) => workers.find((worker) => worker.made(callOf(item)))!;
  return { shop, workers, balancer, callOf, workerOf, [Symbol.asyncDispose]: () => stack.disposeAsync() };
}

/** Half are plain, a quarter pay inside nested `parallel`, and a quarter write idempotently inside `parallel`. */
function twoHundredRuns() {
  return Array.from({ length: 200 }, (_, index) => {
    const [a, b, c, d] = ["a", "b", "c", "d"].map((part) => `sleep20-${index}${part}`);
    const did = (item: string) => `did ${item}`;
    if (index % 2 === 0) return { entry: "Order", inputs: { item: a }, paid: [a], upserted: [], result: did(a) };
    const all = [a, b, c, d];
    if (index % 4 === 1) {
      return { entry: "Upserts", inputs: { items: all }, paid: [], upserted: all, result: all.map(did) };
    }
    const items = [[a, b], [c, d]];
    return { entry: "Baskets", inputs: { items }, paid: all, upserted: [], result: items.map((each) => each.map(did)) };
  });
}

/** Stops the worker that is in the middle of a payment, and plays the operator until all 200 runs have ended. */
async function stopOneMidway(signal: Deno.Signal) {
  await using pair = await deployPair();
  const { shop } = pair;
  const plans = twoHundredRuns();
  const held = plans[3].paid[0];
  shop.hold(held);
  const began = performance.now();
  const runs = await Promise.all(plans.map(({ entry, inputs }) => Workflow.start(restate, entry, { inputs })));
  await shop.reached(held);
  await until(() => shop.calls().length >= 400, "half of the calls had been made");

  const victim = pair.workerOf(held);
  const callsBefore = shop.calls().length;
  const handlers = [...new Map(shop.calls().map((call) => [call.pid, call])).values()];
  const itsHandlers = handlers.filter((call) => victim.made(call));
  const stopped = victim.stop(signal);
  if (signal === "SIGTERM") await until(() => victim.output.includes("finishing"), "the worker was draining");
  else await stopped;
  shop.release(held);
  const status = await stopped;
  assert.deepEqual(victim.output.split("\n").filter((line) => !/^(serving|finishing|$)/.test(line)), []);
  await until(() => !itsHandlers.some(({ pid }) => isAlive(pid)), "its handlers had ended");
  assert.ok(itsHandlers.length < handlers.length, "both workers had runs");

  const resolved = { applied: 0, not_applied: 0 };
  for (const [index, run] of runs.entries()) {
    let standing = await run.settled();
    for (let effect; (effect = standing.unresolved_effects[0]);) {
      const paid = shop.calls().find(({ effect_id }) => effect_id === effect.effect_id);
      const found = paid
        ? { outcome: "applied", result: `did ${paid.item}` } as const
        : { outcome: "not_applied" } as const;
      resolved[found.outcome]++;
      standing = await run.give("resolve", { id: effect.id, ...found });
    }
    assert.deepEqual(standing.result, plans[index].result, JSON.stringify(standing.errors));
  }

  assert.deepEqual(shop.items("Pay"), plans.flatMap(({ paid }) => paid).sort());
  const upserts = shop.calls().filter(({ tool }) => tool === "Upsert");
  const effects = new Map(upserts.map(({ effect_id, item }) => [effect_id, item]));
  assert.deepEqual([...effects.values()].sort(), plans.flatMap(({ upserted }) => upserted).sort());
  const calls = shop.calls().length;
  assert.ok(callsBefore < calls, "the worker stopped before the work was done");
  const seconds = ((performance.now() - began) / 1000).toFixed(1);
  console.log(`${signal} after ${callsBefore} of ${calls} calls; resolved ${JSON.stringify(resolved)}; ${seconds} s`);
  return { status, resolved, calls };
}

Deno.test("killing a worker in the middle of 200 runs loses none and repeats no effect", async () => {
  const { resolved } = await stopOneMidway("SIGKILL");
  assert.ok(resolved.applied > 0);
});

Deno.test("a worker told to stop in the middle of 200 runs leaves nothing unknown, and no call is made twice", async () => {
  assert.deepEqual(await stopOneMidway("SIGTERM"), { status: 0, resolved: { applied: 0, not_applied: 0 }, calls: 800 });
});

Deno.test("an approval given after every worker and Restate itself restarted completes its run", async () => {
  await using pair = await deployPair();
  const run = await Workflow.start(restate, "Signed", { inputs: { item: "a" } });
  assert.equal((await run.settled()).pending_approvals.length, 1);
  assert.deepEqual(await Promise.all([pair.workers[0].stop("SIGTERM"), pair.workers[1].stop()]), [0, 137]);
  await restate.kill();
  await Promise.all([restate.start(), ...pair.workers.map((worker) => worker.start())]);
  assert.equal((await run.give("approve", { roles: ["finance"] })).result, "did a");
  assert.deepEqual(pair.shop.items(), ["a", "a-deposit"]);
});

Deno.test("an attempt that loses its connection ends its handler, and does not end the run", async () => {
  await using pair = await deployPair();
  pair.shop.hold("a");
  const run = await Workflow.start(restate, "PayOne", { inputs: { item: "a" } });
  await pair.shop.reached("a");
  pair.balancer.cut();
  await until(() => !isAlive(pair.callOf("a").pid), "the handler had ended");
  assert.equal((await run.settled()).unresolved_effects.length, 1);
  assert.equal((await run.give("resolve", { outcome: "applied", result: "found" })).result, "found");
  assert.deepEqual(pair.shop.items(), ["a"]);
});

Deno.test("a call may outlast Restate's timeouts, while a run that waits is suspended and holds no worker", async () => {
  await using pair = await deployPair();
  const slow = await Workflow.start(restate, "PayOne", { inputs: { item: "sleep33000" } });
  const waiting = await Workflow.start(restate, "Greet", {});
  assert.equal((await slow.result()).result, "did sleep33000");
  assert.equal((await waiting.row()).status, "suspended");
  assert.equal((await waiting.give("answer", { text: "Accounts" })).result, "hello Accounts");
  assert.deepEqual(pair.shop.items(), ["sleep33000"]);
});

/** `deno task load:cluster`: a measurement that borrows the tests' server, and is not one of them. */
import assert from "node:assert/strict";
import { Shop } from "../journal/shop.ts";
import { Restate } from "./restate.ts";
import { Worker } from "./worker.ts";

const [WARM_UP, IN_SEQUENCE, AT_ONCE, CLIENTS] = [20, 200, 1000, 50];
const ENTRIES = { "effect contract none": "LookOne", "external write": "PayOne" };
const restate = Restate.forThisFile();

async function timeRun(entry: string) {
  const started = performance.now();
  const { body } = await restate.post(`${entry}/${crypto.randomUUID()}/run`, { inputs: { item: "a" } });
  assert.equal(body.result, "did a");
  return performance.now() - started;
}

Deno.test("one worker and one Restate node, one warm call a run", async () => {
  using shop = new Shop();
  await using _worker = await Worker.deploy(restate, shop);
  for (const [name, entry] of Object.entries(ENTRIES)) {
    const all = [];
    while (all.length < WARM_UP + IN_SEQUENCE) all.push(await timeRun(entry));
    const times = all.slice(WARM_UP).sort((a, b) => a - b);
    const [median, p95] = [0.5, 0.95].map((share) => times[Math.floor(IN_SEQUENCE * share)].toFixed(0));

    let left = AT_ONCE;
    const started = performance.now();
    await Promise.all(Array.from({ length: CLIENTS }, async () => {
      while (left-- > 0) await timeRun(entry);
    }));
    const rate = (AT_ONCE * 1000 / (performance.now() - started)).toFixed(0);
    console.log(`${name}: median ${median} ms, p95 ${p95} ms; ${rate} runs/s at ${CLIENTS} at a time`);
  }
});

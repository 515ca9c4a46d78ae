import assert from "node:assert/strict";
import { FILE_FLAGS, Shop } from "../journal/shop.ts";
import { Restate } from "./restate.ts";
import { Worker } from "./worker.ts";
import { Workflow } from "./workflow.ts";

const restate = Restate.forThisFile();

/** Well formed, and not this server's. */
const OTHER_KEY = `publickeyv1_${"1".repeat(31)}2`;

async function statusOf({ port }: Worker, path: string, headers = {}) {
  const response = await fetch(`http://127.0.0.1:${port}${path}`, { headers });
  await response.body?.cancel();
  return response.status;
}

Deno.test("with keys, a worker serves the Restate that has one of them and nobody else", async () => {
  using shop = new Shop();
  await using worker = await Worker.deploy(restate, shop, ["--identity-key", OTHER_KEY, "--host", "0.0.0.0"]);
  assert.equal((await (await Workflow.start(restate, "LookOne", { inputs: { item: "a" } })).result()).result, "did a");
  assert.equal(await statusOf(worker, "/invoke/PayOne/run"), 401);
  assert.equal(await statusOf(worker, "/discover"), 401);
  assert.equal(await statusOf(worker, "/health"), 200);
});

Deno.test("a Restate with another key cannot register the worker", async () => {
  using shop = new Shop();
  await using worker = await new Worker(shop, ["--identity-key", OTHER_KEY]).start();
  const { status, body } = await restate.register(worker.port);
  assert.ok(status >= 400);
  assert.match(body.message, /401/);
});

Deno.test("on loopback a worker needs no key, and refuses a web page", async () => {
  using shop = new Shop();
  await using worker = await new Worker(shop, []).start();
  assert.equal((await restate.register(worker.port)).status, 201);
  assert.equal(await statusOf(worker, "/discover", { origin: "http://127.0.0.1:3000" }), 403);
});

Deno.test("a worker that cannot serve safely does not start", async () => {
  using shop = new Shop();
  await using running = await new Worker(shop, []).start();
  const refusals = [
    ["WorkerIdentityRequired", "--host", "0.0.0.0"],
    ["WorkerIdentityRequired", "--host", "::"],
    ["InvalidWorkerIdentityKey", "--identity-key", "publickeyv1_short"],
    ["InvalidWorkerIdentityKey", "--host", "0.0.0.0", "--identity-key", " "],
    ["WorkerCannotListen", "--port", `${running.port}`],
    ["WorkerCannotListen", "--port", "70000"],
    ["EntryNotFound", "--expose", "Ordre"],
  ];
  for (const [code, ...flags] of refusals) {
    const { code: status, stderr } = await shop.touba(["worker", ...FILE_FLAGS, "--expose", "Order", ...flags]);
    assert.deepEqual([status, stderr.match(/^error\[(\w+)\]/)?.[1]], [1, code], stderr);
  }
});

import assert from "node:assert/strict";
import { crashUnderLoad, measureLoad } from "../../scripts/load_server.ts";
import { until } from "../support/touba.ts";
import type { RunningServer } from "./running_server.ts";
import { ACCOUNTS, begin, dispatched, effects, inJournal, reaches, run, serveShop, shop } from "./shop.ts";

function isDraining(server: RunningServer) {
  return until(() => server.log.includes("draining"), "the server drains");
}

Deno.test("a full queue answers 429, and still honours a key that it has seen", async () => {
  using folder = shop();
  await using server = await serveShop(folder, "--max-concurrency", "1", "--max-queue", "1");
  const headers = { "idempotency-key": "second" };
  await begin(server, "Once", { label: "hold" });
  const queued = await begin(server, "Once", { label: "next" }, { headers });
  assert.equal((await server.get(`/runs/${queued}`)).status, "queued");

  const busy = await server.post("/runs", { entry: "Double", inputs: { n: 1 } });
  assert.deepEqual([busy.status, busy.code, busy.headers.get("retry-after")], [429, "ServerBusy", "1"]);
  assert.equal(await begin(server, "Once", { label: "next" }, { headers }), queued);
  assert.deepEqual((await server.get("/runs")).runs.map(({ status }) => status), ["queued", "running"]);

  folder.write("data/hold", "");
  await reaches(server, queued, "success");
  assert.deepEqual(effects(folder), ["hold", "next"]);
  assert.equal((await run(server, "Double", { n: 1 })).result, 2);
});

Deno.test("a queued, running or paused run can be cancelled, and stays so after a restart", async () => {
  using folder = shop();
  await using server = await serveShop(folder, "--max-concurrency", "1");
  const cancel = (runId: string) => server.post(`/runs/${runId}/cancel`);
  const finished = await run(server, "Double", { n: 1 });
  const paused = await run(server, "Pay", { label: "paused" }, { token: ACCOUNTS });
  const running = await begin(server, "Twice", { first: "hold", second: "after" });
  const queued = await begin(server, "Once", { label: "queued" });
  await dispatched(folder, "hold");

  for (const runId of [queued, paused.run_id, running, running]) {
    const { status, json } = await cancel(runId);
    assert.deepEqual([status, json.status, json.pending_approvals], [200, "cancelled", []]);
    assert.deepEqual(json.trace.events.at(-1).payload, { status: "cancelled", reason: "cancelled" });
  }
  assert.equal((await server.get(`/runs/${running}`)).unresolved_effects.length, 1);
  assert.deepEqual((await server.get(`/runs/${paused.run_id}`)).messages, paused.messages);
  assert.equal((await cancel(finished.run_id)).code, "RunAlreadyFinished");
  const decision = { id: paused.pending_approvals[0].id, decision: "approved" };
  assert.equal((await server.post(`/runs/${paused.run_id}/decisions`, decision)).code, "RunNotWaiting");

  await server.stop("SIGKILL");
  await using again = await serveShop(folder);
  const statuses = (await again.get("/runs")).runs.map(({ status }) => status);
  assert.deepEqual([statuses, effects(folder)], [["cancelled", "cancelled", "cancelled", "success"], ["hold"]]);
});

Deno.test("a crash in the middle of a cancellation does not bring the run back", async () => {
  using folder = shop();
  await using server = await serveShop(folder);
  const runId = await begin(server, "Once", { label: "hold" });
  await server.stop("SIGKILL");
  inJournal(folder, "UPDATE runs SET is_cancelled = 1");
  await using again = await serveShop(folder);
  assert.equal((await again.get(`/runs/${runId}`)).status, "cancelled");
});

Deno.test("SIGTERM lets a running run finish, and leaves a queued one to the next server", async () => {
  using folder = shop();
  await using server = await serveShop(folder, "--max-concurrency", "1", "--drain-timeout-ms", "600000");
  const running = run(server, "Twice", { first: "hold", second: "after" });
  await dispatched(folder, "hold");
  const waiting = server.post("/runs?wait=true", { entry: "Once", inputs: { label: "queued" } });
  await until(async () => (await server.get("/runs")).runs.length === 2, "the second run is queued");
  const exited = server.stop("SIGTERM");
  await isDraining(server);

  const { status, json: queued } = await waiting;
  assert.deepEqual([status, queued.status], [202, "queued"]);
  const refusals = [await server.post("/runs", { entry: "Greet" }), await server.ask("GET", "/health")];
  assert.deepEqual(refusals.map(({ status, code }) => `${status} ${code}`), Array(2).fill("503 ServerDraining"));

  // It starts while the first still owns the queued run, and takes that over once the first has gone.
  await using next = await serveShop(folder);
  folder.write("data/hold", "");
  assert.deepEqual([(await running).result, (await exited).code], ["after", 0]);
  await reaches(next, queued.run_id, "success");
  assert.deepEqual(effects(folder), ["hold", "after", "queued"]);
});

Deno.test("past its bound, a drain stops a run between two calls, and no effect is left unknown", async () => {
  using folder = shop();
  await using server = await serveShop(folder, "--drain-timeout-ms", "0");
  const runId = await begin(server, "Twice", { first: "hold", second: "after" });
  await dispatched(folder, "hold");
  const exited = server.stop("SIGTERM");
  await isDraining(server);
  assert.equal((await server.get(`/runs/${runId}`)).status, "running");
  folder.write("data/hold", "");
  assert.deepEqual([(await exited).code, effects(folder)], [0, ["hold"]]);
  assert.match((await folder.touba(["runs", "list"])).stdout, /interrupted/);

  await using next = await serveShop(folder);
  assert.equal((await reaches(next, runId, "success")).result, "after");
  assert.deepEqual(effects(folder), ["hold", "after"]);
});

Deno.test("a second signal does not wait for a call, which is then unknown and never repeated", async () => {
  using folder = shop();
  await using server = await serveShop(folder, "--drain-timeout-ms", "600000");
  const runId = await begin(server, "Once", { label: "hold" });
  await dispatched(folder, "hold");
  server.child.kill("SIGTERM");
  await isDraining(server);
  assert.equal((await server.stop("SIGTERM")).code, 0);

  await using next = await serveShop(folder);
  assert.equal((await reaches(next, runId, "failure")).reason, "EffectOutcomeUnknown");
  const resolved = await folder.touba(["runs", "resolve", runId, "--applied", "--result-json", '"done"']);
  assert.equal(resolved.code, 0, resolved.stderr);
  assert.deepEqual([(await next.get(`/runs/${runId}`)).result, effects(folder)], ["done", ["hold"]]);
});

Deno.test("many runs at once give no error and one effect each", async () => {
  const { errors, effects } = await measureLoad({ runs: 200, concurrency: 8 });
  assert.deepEqual({ errors, effects }, { errors: 0, effects: 200 });
});

Deno.test("a SIGKILL under load loses no accepted run, and repeats no effect", async () => {
  const { accepted, unfinished, succeeded, unknown, lost, repeated } = await crashUnderLoad({
    runs: 200,
    concurrency: 20,
  });
  assert.ok(accepted >= 100 && unfinished > 0);
  assert.deepEqual({ ended: succeeded + unknown, lost, repeated }, { ended: accepted, lost: 0, repeated: 0 });
});

Deno.test("an effect that a crash left unknown is resolved over HTTP, and a wrong result is refused", async () => {
  using folder = shop();
  await using crashed = await serveShop(folder);
  const runId = await begin(crashed, "Twice", { first: "hold", second: "after" });
  await dispatched(folder, "hold");
  await crashed.stop("SIGKILL");

  await using server = await serveShop(folder);
  const { phase, unresolved_effects: [{ id }] } = await reaches(server, runId, "failure");
  assert.equal(phase, "unresolved");
  const resolve = (body: object) => server.post(`/runs/${runId}/resolutions?wait=true`, { id, ...body });
  const wrong = await resolve({ outcome: "applied", result: 7 });
  assert.deepEqual([wrong.status, wrong.code], [422, "ToolOutputSchemaInvalid"]);
  assert.match(wrong.json.error.message, /is not what it gives/);
  assert.equal((await resolve({ outcome: "not_applied", result: "x" })).code, "InvalidRequest");
  assert.equal((await server.post(`/runs/${runId}/resume?wait=true`)).json.phase, "unresolved");

  const { json } = await resolve({ outcome: "applied", result: "hold" });
  assert.deepEqual([json.phase, json.result, effects(folder)], ["done", "after", ["hold", "after"]]);
  assert.equal((await server.post(`/runs/${runId}/resume`)).code, "RunAlreadyFinished");
});

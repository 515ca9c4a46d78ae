import assert from "node:assert/strict";
import { RunStore } from "../../src/platform/journal/run_store.ts";
import { TraceStreams } from "../../src/frontends/server/http/trace_streams.ts";
import { RunRecords } from "../../src/host/run_records.ts";
import { Folder } from "../support/touba.ts";
import { RunningServer } from "./running_server.ts";
import { begin, dispatched, run, serveShop, shop } from "./shop.ts";

async function* eventsOf(response: Response) {
  assert.equal(response.headers.get("content-type"), "text/event-stream");
  let pending = "";
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const blocks = (pending + text).split("\n\n");
    pending = blocks.pop();
    for (const block of blocks) {
      const { id, event, data } = Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/)));
      if (data) yield { id, event, data: JSON.parse(data) };
    }
  }
}

async function follow(server: RunningServer, runId: string, lastId?: string) {
  const headers = lastId === undefined ? {} : { "last-event-id": lastId };
  return eventsOf(await server.fetch("GET", `/runs/${runId}/events`, { headers }));
}

async function readUntil(events: ReturnType<typeof eventsOf>, kind: string) {
  const seen = [];
  while (seen.at(-1)?.event !== kind) seen.push((await events.next()).value ?? assert.fail(`no ${kind} came`));
  return seen;
}

async function expected(server: RunningServer, runId: string) {
  const { status, reason, trace } = await server.get(`/runs/${runId}`);
  const events = trace.events.map((data, index) => ({ id: String(index), event: data.kind, data }));
  return [...events, { id: undefined, event: "end", data: { status, reason } }];
}

Deno.test("event streams", async (t) => {
  using folder = shop();
  await using server = await serveShop(folder);

  await t.step("follow a live run, and resume from any id", async () => {
    const runId = await begin(server, "Twice", { first: "hold", second: "business value" });
    const events = await follow(server, runId);
    const early = await readUntil(events, "tool_binding_authorized");
    folder.write("data/hold", "");
    const all = [...early, ...await Array.fromAsync(events)];
    assert.deepEqual(all, await expected(server, runId));
    assert.doesNotMatch(JSON.stringify(all), /business value/);

    for (let last = 0; last < all.length - 2; last++) {
      assert.deepEqual(await Array.fromAsync(await follow(server, runId, String(last))), all.slice(last + 1));
    }
    const from = (id: string) => server.ask("GET", `/runs/${runId}/events`, { headers: { "last-event-id": id } });
    assert.equal((await from(all.at(-2).id)).status, 204);
    assert.equal((await from("-1")).code, "InvalidRequest");
  });

  await t.step("stay open across a pause", async () => {
    const { run_id, pending_approvals: [{ id }] } = await run(server, "CheckAll", { labels: ["a"] });
    const events = await follow(server, run_id);
    const early = await readUntil(events, "run_completed");
    await server.post(`/runs/${run_id}/decisions`, { id, decision: "approved" });
    assert.deepEqual([...early, ...await Array.fromAsync(events)], await expected(server, run_id));
  });

  await t.step("close with no end event when the server drains", async () => {
    const events = await follow(server, (await run(server, "Greet")).run_id);
    await readUntil(events, "run_completed");
    assert.equal((await server.stop("SIGTERM")).code, 0);
    assert.deepEqual(await Array.fromAsync(events), []);
  });
});

Deno.test("an event's id means the same after a crash", async () => {
  using folder = shop();
  await using first = await serveShop(folder);
  const runId = await begin(first, "Twice", { first: "a", second: "hold" });
  const events = await follow(first, runId);
  const early = await readUntil(events, "call_completed");
  await events.return();
  await dispatched(folder, "hold");
  await first.stop("SIGKILL");

  await using second = await serveShop(folder);
  const late = await Array.fromAsync(await follow(second, runId, early.at(-1).id));
  assert.deepEqual([...early, ...late], await expected(second, runId));
});

Deno.test("a reader that has stopped holds up neither its run nor the server's exit", async () => {
  using folder = new Folder({
    "long.tb": `module long

skill Step
    gives Int
    do
        give 1

strategy Long
    takes items as List of Int
    gives Text
    uses Step
    do
        for item in items
            Step
        give "done"
`,
  });
  await using server = await RunningServer.start(folder, ["long.tb", "--expose", "Long"]);
  const headers = { "idempotency-key": "long" };
  const inputs = { items: Array(20_000).fill(0) };
  const stalled = await server.fetch("GET", `/runs/${await begin(server, "Long", inputs, { headers })}/events`);
  assert.equal((await run(server, "Long", inputs, { headers })).result, "done");
  assert.equal((await server.stop("SIGTERM")).code, 0);
  await stalled.body.cancel();
});

Deno.test("streams are bounded until their readers leave", async () => {
  using folder = new Folder();
  const store = new RunStore(folder.path("runs.sqlite"));
  const served = new RunRecords(store, { service: "s" });
  store.create({ run_id: "r", entry_ref: "skill:m/S", air_digest: "d", setup: {}, spec: null, service: "s" });
  const streams = new TraceStreams(served);

  const readers = Array.from({ length: 1000 }, () => streams.respond("r", null).body.getReader());
  assert.equal(new TextDecoder().decode((await readers[0].read()).value), "retry: 1000\n\n");
  assert.throws(() => streams.respond("r", null), { code: "ServerBusy" });
  await readers[0].cancel();
  readers[0] = streams.respond("r", null).body.getReader();
  await Promise.all(readers.map((reader) => reader.cancel()));
  streams.close();
  await new Promise((resume) => setTimeout(resume, 100));
  await store.close();
});

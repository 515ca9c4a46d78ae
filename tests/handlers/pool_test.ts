import assert from "node:assert/strict";
import { ToubaError } from "../../src/core/errors/touba_error.ts";
import { GROWTH_PAUSE_MS, MAX_PROCESSES } from "../../src/platform/handlers/handler_group.ts";
import { Bench, handler, isRunning, UNCONFINED } from "./bench.ts";
import { until } from "../support/touba.ts";

/** Speaks the keep-alive wire with no SDK. The request's input says what to do before answering with the process id. */
const SCRIPT = `echo $$ >> starts
sleep "$1"
echo "$TOUBA_FRAME_MARKER?"
while read -r request; do
  case "$request" in
    *'"hang"'*) sleep 600 ;;
    *'"hold"'*) echo $$ >> holding; until [ -e release ]; do sleep 0.2; done ;;
  esac
  echo "$TOUBA_FRAME_MARKER"'={"ok":true,"value":['$$',"'"$API_KEY"'"]}'
done`;

function pooled({ loadSeconds = "0", script = SCRIPT, ...binding } = {}) {
  const launch = handler("sh", ["work.sh", loadSeconds], { keep_alive: true });
  return new Bench({
    files: { "work.sh": script },
    binding: { handler: launch, grants: ["process"], ...UNCONFINED, ...binding },
  });
}

const lines = (bench: Bench, file: string) =>
  bench.folder.exists(file) ? bench.folder.read(file).trim().split("\n") : [];

Deno.test("calls in sequence share one process, which ends on close", async () => {
  await using bench = pooled();
  const [pid] = await bench.value();
  assert.equal((await bench.value())[0], pid);
  assert.deepEqual(lines(bench, "starts"), [String(pid)]);
  await bench.handlers.close();
  assert.ok(!isRunning(pid));
  await bench.failure("unsent", "ToolHandlerProcessError");
});

Deno.test("a one-shot handler is never started ahead of its call", async () => {
  const script = `echo $$ >> starts; echo '{"ok":true,"value":1}'`;
  await using bench = new Bench({ binding: { handler: handler("sh", ["-c", script]), ...UNCONFINED } });
  const reservation = await bench.handlers.reserve(bench.dispatchOf());
  await new Promise((wake) => setTimeout(wake, 200));
  assert.ok(!bench.folder.exists("starts"));
  assert.equal((await reservation.dispatch(bench.dispatchOf())).response.value, 1);
});

Deno.test("the pool grows to its bound and no further, and a waiting call can be cancelled", async () => {
  await using bench = pooled();
  const calls = Array.from({ length: 50 }, () => bench.value("hold"));
  await until(() => lines(bench, "holding").length === MAX_PROCESSES, "the pool is full");
  const cancel = new AbortController();
  const cancelled = bench.call(null, { signal: cancel.signal });
  cancel.abort();
  assert.equal((await cancelled).kind, "unsent");
  bench.folder.write("release", "");
  await Promise.all(calls);
  assert.equal(lines(bench, "starts").length, MAX_PROCESSES);
});

// With as many cores as places, the first starts fill the pool.
const ignore = navigator.hardwareConcurrency >= MAX_PROCESSES - 1;

Deno.test(
  "a pool that serves many calls during a start pauses before the next, and still grows",
  { ignore },
  async () => {
    await using bench = pooled({ script: SCRIPT.replace('sleep "$1"', "while [ -e wait ]; do sleep 0.02; done") });
    await bench.value();
    bench.folder.write("wait", "");
    let [served, isOver] = [0, false];
    const clients = Array.from({ length: 50 }, async () => {
      for (; !isOver; served++) await bench.value();
    });
    const firstStarts = 1 + Math.max(2, navigator.hardwareConcurrency);
    await until(() => served > 200 && lines(bench, "starts").length === firstStarts, "one process has served them");
    const released = performance.now();
    Deno.removeSync(bench.folder.path("wait"));
    await until(() => lines(bench, "starts").length > firstStarts, "the pool grows again");
    const paused = performance.now() - released;
    isOver = true;
    await Promise.all(clients);
    assert.ok(paused >= GROWTH_PAUSE_MS, `${paused} ms`);
  },
);

Deno.test("a slow start is not a slow call, and one call's timeout touches no other", async () => {
  await using bench = pooled({ loadSeconds: "1.7", timeout_ms: 1500 });
  const [, [pid]] = await Promise.all([bench.failure("lost", "ToolHandlerTimeout", "hang"), bench.value()]);
  assert.equal((await bench.value())[0], pid);
  assert.equal(lines(bench, "starts").map(Number).filter(isRunning).length, 1);
});

Deno.test("a process outlives its timeout while idle, and its next call still has one", async () => {
  await using bench = pooled({ timeout_ms: 1000 });
  const [pid] = await bench.value();
  await new Promise((wake) => setTimeout(wake, 1200));
  assert.equal((await bench.value())[0], pid);
  await bench.failure("lost", "ToolHandlerTimeout", "hang");
});

Deno.test("a process is replaced when its secrets change", async () => {
  await using bench = pooled({ secrets: ["API_KEY"] });
  const [first, before] = await bench.value(null, { secrets: { API_KEY: "old" } });
  const [, after] = await bench.value(null, { secrets: { API_KEY: "new" } });
  assert.deepEqual([before, after], ["old", "new"]);
  await until(() => !isRunning(first), "the process with the old value is gone");
});

Deno.test("a process that died while idle is replaced without a failure", async () => {
  await using bench = pooled();
  const [pid] = await bench.value();
  Deno.kill(pid, "SIGKILL");
  await until(() => !isRunning(pid), "it is gone");
  await new Promise((wake) => setTimeout(wake, 300));
  assert.notEqual((await bench.value())[0], pid);
});

Deno.test("a handler that does not speak the wire is never sent a call, and is told what to change", async () => {
  await using exits = pooled({ script: `echo '{"ok":true,"value":1}'` });
  await using waits = pooled({ script: "read -r request; echo heard > heard", timeout_ms: 100 });
  const errors = await Promise.all([
    ...Array.from({ length: 5 }, () => exits.failure("unsent", "ToolHandlerProcessError")),
    waits.failure("unsent", "ToolHandlerTimeout"),
  ]);
  for (const { help } of errors) assert.match(help, /remove keep_alive/);
  assert.ok(!waits.folder.exists("heard"));
});

Deno.test("the limit on processes holds while secrets rotate", async () => {
  await using bench = pooled({ secrets: ["API_KEY"] });
  const calls = Array.from({ length: MAX_PROCESSES }, () => bench.value("hold", { secrets: { API_KEY: "old" } }));
  await until(() => lines(bench, "holding").length === MAX_PROCESSES, "the pool is full");
  const late = bench.value(null, { secrets: { API_KEY: "new" } });
  await new Promise((wake) => setTimeout(wake, 300));
  assert.equal(lines(bench, "starts").length, MAX_PROCESSES);
  bench.folder.write("release", "");
  assert.equal((await late)[1], "new");
  await Promise.all(calls);
});

Deno.test("a reserved call is not sent once its key is revoked and its process has to be replaced", async () => {
  for (const keep_alive of [true, false]) {
    await using bench = pooled({ secrets: ["API_KEY"], handler: handler("sh", ["work.sh", "0"], { keep_alive }) });
    const call = bench.dispatchOf(null, { secrets: { API_KEY: "old" } });
    const reservation = await bench.handlers.reserve(call);
    const starts = lines(bench, "starts");
    for (const pid of starts) Deno.kill(Number(pid), "SIGKILL");
    await until(() => starts.every((pid) => !bench.folder.exists(`/proc/${pid}`)), "it is gone");
    await new Promise((wake) => setTimeout(wake, 50));
    bench.secrets = {};
    const { kind, error } = await reservation.dispatch(call);
    assert.deepEqual([kind, error.code, lines(bench, "starts")], ["unsent", "SecretHandleRevoked", starts]);
  }
});

Deno.test("code is checked before a process starts, and again once it has loaded", async () => {
  const verdicts = [];
  const checkCode = () =>
    verdicts.shift() === "changed" ? Promise.reject(new ToubaError("HandlerChanged", "", { help: "" })) : undefined;
  await using bench = new Bench({
    files: { "work.sh": SCRIPT },
    binding: { handler: handler("sh", ["work.sh", "0"], { keep_alive: true }), grants: ["process"], ...UNCONFINED },
    site: { checkCode },
  });
  verdicts.push("changed");
  await bench.failure("unsent", "HandlerChanged");
  assert.deepEqual(lines(bench, "starts"), []);
  verdicts.push("as locked", "changed");
  await bench.failure("unsent", "HandlerChanged");
  const [pid] = await bench.value();
  assert.deepEqual(lines(bench, "starts").slice(1), [String(pid)]);
});

Deno.test("a start that the machine has no room for is tried again, and is never a final failure", async () => {
  let faults = 2;
  const checkCode = () => faults-- > 0 ? Promise.reject(Object.assign(new Error(), { code: "EMFILE" })) : undefined;
  await using bench = new Bench({
    binding: { handler: handler("sh", ["-c", `echo '{"ok":true,"value":1}'`]) },
    site: { checkCode },
  });
  assert.equal(await bench.value(), 1);
  faults = Infinity;
  assert.equal((await bench.failure("unsent", "ToolHandlerProcessError")).facts.machine_fault, "EMFILE");
  await using killed = pooled({ script: "kill -9 $$" });
  assert.equal((await killed.failure("unsent", "ToolHandlerProcessError")).facts.machine_fault, "ENOMEM");
});

Deno.test("an answer that came while Touba was stalled is not a timeout", async () => {
  await using bench = pooled({ timeout_ms: 3000 });
  await bench.value();
  const reply = bench.value("hold");
  await until(() => bench.folder.exists("holding"), "it has the call");
  bench.folder.write("release", "");
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 4000);
  await reply;
});

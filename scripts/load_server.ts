/** Measures `touba serve` under load on loopback, then kills it under load and counts what it lost. */
import { parseArgs } from "node:util";
import { RunningServer } from "../tests/server/running_server.ts";
import { Folder } from "../tests/support/touba.ts";

const PROGRAM = `module load

tool Record
    takes label as Text
    gives Text
    requires filesystem_write

tool RecordOnce
    takes label as Text
    gives Text
    requires filesystem_write

skill Keyed
    takes label as Text
    gives Text
    uses Record
    do
        Record

skill Unkeyed
    takes label as Text
    gives Text
    uses RecordOnce
    do
        RecordOnce
`;

const WINDOWS = 10;

export interface Load {
  runs: number;
  concurrency: number;
}

interface Window {
  runs: number;
  runs_per_second: number;
  resident_mib: number;
}

export interface Measurement {
  errors: number;
  effects: number;
  runsPerSecond: number;
  /** In milliseconds, sorted. */
  latencies: number[];
  windows: Window[];
}

export interface CrashCount {
  accepted: number;
  /** Accepted runs that had not ended at the kill. With none, the check proves nothing. */
  unfinished: number;
  succeeded: number;
  /** Runs without an idempotency key whose call was under way, and which now wait for `touba runs resolve`. */
  unknown: number;
  lost: number;
  /** Effects that happened again with no key, or under another key. */
  repeated: number;
}

/** Each client starts a run, waits for its result, checks it and starts the next. A run is one durable write. */
export async function measureLoad({ runs, concurrency }: Load): Promise<Measurement> {
  using folder = project();
  await using server = await start(folder, []);
  const latencies: number[] = [];
  const windows: Promise<Window>[] = [];
  const windowSize = Math.ceil(runs / WINDOWS);
  let errors = 0;
  const began = performance.now();
  let windowBegan = began;
  await inTurns(runs, concurrency, async (index) => {
    const label = `run-${index}`;
    const sent = performance.now();
    const answer = await startRun(server, "/runs?wait=true", "Keyed", label).catch(() => undefined);
    const now = performance.now();
    if (answer?.json.result !== label) errors++;
    if (latencies.push(now - sent) % windowSize !== 0) return;
    const window = { runs: latencies.length, runs_per_second: Math.round(windowSize * 1000 / (now - windowBegan)) };
    windows.push(residentMib(server.child.pid).then((resident_mib) => ({ ...window, resident_mib })));
    windowBegan = now;
  });
  const runsPerSecond = runs * 1000 / (performance.now() - began);
  latencies.sort((a, b) => a - b);
  return { errors, effects: effects(folder).length, runsPerSecond, latencies, windows: await Promise.all(windows) };
}

/** Clients start runs without waiting. Halfway the server is killed, and a new one takes over its journal. */
export async function crashUnderLoad({ runs, concurrency }: Load): Promise<CrashCount> {
  using folder = project();
  const accepted: { runId: string; entry: string; label: string }[] = [];
  {
    await using server = await start(folder, ["--max-queue", String(runs)]);
    let killed: Promise<unknown> | undefined;
    // With its handlers warm, the kill finds calls under way and not only runs in the queue.
    for (const entry of ["Keyed", "Unkeyed"]) await startRun(server, "/runs?wait=true", entry, `warm-${entry}`);
    await inTurns(runs, concurrency, async (index) => {
      const [entry, label] = [index % 2 ? "Keyed" : "Unkeyed", `run-${index}`];
      const answer = killed ? undefined : await startRun(server, "/runs", entry, label).catch(() => undefined);
      if (answer?.status === 202) accepted.push({ runId: answer.json.run_id, entry, label });
      if (accepted.length >= runs / 2) killed ??= server.stop("SIGKILL");
    });
  }
  const restarted = new Date().toISOString();
  await using server = await start(folder, []);
  const count = { accepted: accepted.length, unfinished: 0, succeeded: 0, unknown: 0, lost: 0, repeated: 0 };
  const succeeded = new Set<string>();
  await inTurns(accepted.length, concurrency, async (index) => {
    const { runId, entry, label } = accepted[index]!;
    // The same key and body wait for the same run. Had it been lost, they would start another.
    const { json } = await startRun(server, "/runs?wait=true", entry, label);
    if (json.run_id !== runId) return void count.lost++;
    if (json.trace?.events.at(-1).observed_at >= restarted) count.unfinished++;
    if (json.result === label) succeeded.add(label);
    else if (entry === "Unkeyed" && json.reason === "EffectOutcomeUnknown") count.unknown++;
    else count.lost++;
  });
  const byLabel = Map.groupBy(effects(folder), ([label]) => label);
  for (const label of succeeded) count[byLabel.has(label) ? "succeeded" : "lost"]++;
  for (const lines of byLabel.values()) count.repeated += new Set(lines.map(([, key]) => key)).size - 1;
  return count;
}

function project(): Folder {
  const binding = (name: string, retry_mode: string): object => ({
    handler: { kind: "process", command: "deno", args: [`handlers/${name}.ts`], keep_alive: true },
    grants: ["filesystem_write"],
    sandbox: { write_paths: ["data"] },
    timeout_ms: 60_000,
    effect_contract: { kind: "external_write", retry_mode },
  });
  const handler = (name: string, key: string): string =>
    `import { defineTool } from "@touba/sdk";
await defineTool({
  toolRef: "tool:load/${name}",
  inputSignature: [{ name: "label", type_ref: "builtin:Text" }],
  outputType: "builtin:Text",
  run({ request, context }) {
    Deno.writeTextFileSync("data/effects.log", request + " " + ${key} + "\\n", { append: true });
    return request;
  },
});`;
  return new Folder({
    "load.tb": PROGRAM,
    "data/effects.log": "",
    "handlers/Record.ts": handler("Record", "context.effect.effect_id"),
    "handlers/RecordOnce.ts": handler("RecordOnce", "crypto.randomUUID()"),
    "manifest.json": {
      manifest_version: "touba-manifest-v1",
      bindings: {
        "tool:load/Record": binding("Record", "idempotency_key"),
        "tool:load/RecordOnce": binding("RecordOnce", "none"),
      },
    },
  });
}

function start(folder: Folder, flags: string[]): Promise<RunningServer> {
  return RunningServer.start(folder, [
    "load.tb",
    "--manifest",
    "manifest.json",
    "--expose",
    "Keyed",
    "Unkeyed",
    ...flags,
  ]);
}

function startRun(
  server: RunningServer,
  path: string,
  entry: string,
  label: string,
): ReturnType<RunningServer["post"]> {
  return server.post(path, { entry, inputs: { label } }, { headers: { "idempotency-key": label } });
}

function effects(folder: Folder): string[][] {
  return folder.read("data/effects.log").split("\n").filter(Boolean).map((line) => line.split(" "));
}

async function inTurns(count: number, concurrency: number, work: (index: number) => Promise<void>): Promise<void> {
  let next = 0;
  await Promise.all(Array.from({ length: concurrency }, async () => {
    while (next < count) await work(next++);
  }));
}

async function residentMib(pid: number): Promise<number> {
  const { stdout } = await new Deno.Command("ps", { args: ["-o", "rss=", "-p", String(pid)] }).output();
  return Math.round(Number(new TextDecoder().decode(stdout)) / 1024);
}

if (import.meta.main) {
  const { values } = parseArgs({
    args: Deno.args,
    options: { runs: { type: "string", default: "10000" }, concurrency: { type: "string", default: "50" } },
  });
  const load = { runs: Number(values.runs), concurrency: Number(values.concurrency) };
  console.log(`${load.runs} runs, ${load.concurrency} at a time, on ${navigator.hardwareConcurrency} cores`);
  const { errors, effects, runsPerSecond, latencies, windows } = await measureLoad(load);
  const at = (share: number): string => latencies[Math.ceil(latencies.length * share) - 1]!.toFixed(1);
  console.table(windows);
  console.log(`${runsPerSecond.toFixed(0)} runs a second, ${errors} errors, ${effects} effects`);
  console.log(`latency in ms: median ${at(0.5)}, p95 ${at(0.95)}, p99 ${at(0.99)}, worst ${at(1)}`);

  console.log("\nSIGKILL halfway, then a restart");
  const crash = await crashUnderLoad(load);
  console.table([crash]);
  const holds = errors === 0 && effects === load.runs && crash.unfinished > 0 && crash.lost + crash.repeated === 0;
  Deno.exit(holds ? 0 : 1);
}

import { hasEnded } from "../../core/runtime/phase.ts";
import { TraceLog } from "../../core/runtime/trace.ts";
import { effectsOf } from "./effects.ts";
import { Marks } from "./marks.ts";
import { allOf, type RunSummary, type SqlCondition } from "./run_rows.ts";
import type { RunStore } from "./run_store.ts";

/** Every table that holds rows of a run, under the column `run`. */
const RUN_TABLES = ["records", "events", "checkpoints", "questions", "actions"];

/** How long one transaction may hold the lock, and how long others then have to take it. */
const TURN_MS = 50;
const EVENTS_A_TURN = 20_000;
const CHECKPOINT_TRIES = 20;
/** The parts of a run's setup that say which manifest it ran under. */
const MANIFEST_KEYS = ["manifest", "project", "profile", "runPlan"];

export interface Pruned {
  deleted: number;
  /** `false` if a reader kept the write-ahead log, which may hold copies of the deleted data, from being emptied. */
  isErased: boolean;
}

export interface Pruning {
  before: Date;
  unfinished: boolean;
  /** Limits it to the runs that were started with these files, and the events of this server or of none. */
  only?: { setup: Record<string, unknown>; service: string | undefined };
  /** Called with a line that describes the current step and its progress. */
  onProgress?(text: string): void;
}

/** Deletes the runs last touched before an instant. Live runs and the audit's events are never deleted. */
export async function prune(store: RunStore, { before, unfinished, only, onProgress }: Pruning): Promise<Pruned> {
  const { database } = store;
  const isOld = "updated_at <= ?";
  const [where, ...values] = allOf(
    [isOld, before.toISOString()],
    ...only
      ? MANIFEST_KEYS.map((key): SqlCondition => [
        `json_valid(setup) AND coalesce(setup ->> '${key}', '') = ?`,
        String(only.setup[key] ?? ""),
      ])
      : [],
  );
  const old = database.all<{ run_id: string }>(`SELECT run_id FROM runs WHERE ${where}`, ...values);

  function deleteRun(runId: string): number {
    if (!database.get(`SELECT 1 FROM runs WHERE run_id = ? AND ${isOld}`, runId, before.toISOString())) return 0;
    const run = store.summary(runId);
    if (run.status === "running" || (!unfinished && isUnfinished(store, run))) return 0;
    if (!hasEnded(run)) closeOpenCalls(store, run);
    for (const table of RUN_TABLES) database.run(`DELETE FROM ${table} WHERE run = ?`, run.id);
    database.run("DELETE FROM requests WHERE run_id = ? AND keep_until IS NULL", runId);
    return database.run("DELETE FROM runs WHERE id = ?", run.id);
  }

  let done = { next: 0, deleted: 0 };
  while (done.next < old.length) {
    onProgress?.(`pruning: ${done.next} of ${old.length} runs`);
    done = await database.transaction("process", () => {
      let { next, deleted } = done;
      const deadline = performance.now() + TURN_MS;
      do deleted += deleteRun(old[next++]!.run_id); while (next < old.length && performance.now() < deadline);
      return { next, deleted };
    });
    if (done.next < old.length) await letOthersIn();
  }
  await database.transaction("process", () => store.requests.forgetPruned());
  await database.transaction("process", () => forgetAnswers(store, { before, only }));
  await overEvents(store, { before, only, onProgress }, (events) => store.audit.eraseArguments(events));
  await database.write("process", "DELETE FROM programs WHERE digest NOT IN (SELECT air_digest FROM runs)");
  onProgress?.("pruning: giving the space back");
  return { deleted: done.deleted, isErased: await giveSpaceBack(store) };
}

/** Deletes the audit's events from before an instant, and the marks of conversations that have been idle since. */
export async function pruneEvents(store: RunStore, pruning: Omit<Pruning, "unfinished">): Promise<void> {
  await overEvents(store, pruning, (events) => store.audit.delete(events));
  await new Marks(store.database).pruneConversations(pruning.before);
  await giveSpaceBack(store);
}

/** An answer that is remembered for a conversation holds arguments. It stays while a live process holds the conversation. */
function forgetAnswers(store: RunStore, { before, only }: Omit<Pruning, "unfinished">): void {
  for (const { id, scope, at, holder, service } of store.remembered.list(undefined)) {
    const isOurs = !only || service === null || service === only.service;
    const isOld = scope === "conversation" && Date.parse(at) <= before.getTime();
    if (isOurs && isOld && (holder === null || !store.isAlive(holder))) store.remembered.remove(id);
  }
}

async function overEvents(
  { database, audit }: RunStore,
  { before, only, onProgress }: Omit<Pruning, "unfinished">,
  change: (events: SqlCondition) => void,
): Promise<void> {
  const [first, end] = audit.idsUntil(before.toISOString());
  for (let from = first; from < end; from += EVENTS_A_TURN) {
    onProgress?.(`pruning: ${from - first} of ${end - first} events`);
    if (from > first) await letOthersIn();
    const events = allOf(
      ["id >= ? AND id < ?", from, Math.min(from + EVENTS_A_TURN, end)],
      only && ["service IS NULL OR service = ?", only.service ?? ""],
    );
    await database.transaction("process", () => change(events));
  }
}

async function giveSpaceBack(store: RunStore): Promise<boolean> {
  while (await store.database.shrink()) await letOthersIn();
  return await emptyLog(store);
}
/** Retries here instead of waiting inside SQLite, which would hold the write lock while it waits for readers. */
async function emptyLog({ database }: RunStore): Promise<boolean> {
  for (let tries = 0; tries < CHECKPOINT_TRIES; tries++) {
    if (!database.get<{ busy: number }>("PRAGMA wal_checkpoint(TRUNCATE)")!.busy) return true;
    await letOthersIn();
  }
  return false;
}

function letOthersIn(): Promise<void> {
  return new Promise((resume) => setTimeout(resume, TURN_MS));
}

function isUnfinished(store: RunStore, run: RunSummary): boolean {
  return !hasEnded(run) || effectsOf(store, run).some(({ outcome }) => outcome === "unknown");
}

/** The audit outlives the run, and would otherwise show its calls as waiting for ever. */
function closeOpenCalls({ audit }: RunStore, run: RunSummary): void {
  const trace = new TraceLog([]);
  trace.emit("run_completed", undefined, { status: "cancelled", reason: "pruned" }, 0);
  audit.addTrace(run, trace.events);
}

import { ToubaError } from "../core/errors/touba_error.ts";
import type { Actor } from "../core/runtime/audit_events.ts";
import { hasEnded, phaseOf } from "../core/runtime/phase.ts";
import type { RunResult } from "../core/runtime/result.ts";
import { TraceLog } from "../core/runtime/trace.ts";
import type { StoredRun } from "../platform/journal/run_rows.ts";
import type { RunStore } from "../platform/journal/run_store.ts";

const OWNER_CHECK_MS = 250;
const OWNER_TIMEOUT_MS = 10_000;

/**
 * Cancels a run for good, and resolves once it has ended. Nothing is replayed, so this needs no program. A run that
 * another process is running is stopped by that process. Cancelling twice is harmless.
 */
export async function cancelRun(store: RunStore, runId: string, actor: Actor = {}): Promise<void> {
  if (await requestCancellation(store, runId, actor)) return;
  // An owner that crashes writes nothing to the journal, so it is also polled for.
  for await (const _ of store.database.changes.each(AbortSignal.timeout(OWNER_TIMEOUT_MS), OWNER_CHECK_MS)) {
    const run = store.summary(runId);
    if (run.status !== "running" && (hasEnded(run) || await requestCancellation(store, runId, actor))) return;
  }
  throw ownerIsSlow(runId);
}

/**
 * Records a cancellation, so that no crash can bring the run back, and ends the run unless `isExecuting`. Returns
 * whether the run has ended.
 */
export async function requestCancellation(
  store: RunStore,
  runId: string,
  actor: Actor,
  isExecuting: (run: StoredRun) => boolean = ({ status }) => status === "running",
): Promise<boolean> {
  return await store.database.transaction("machine", () => {
    const run = store.get(runId);
    if (run.status === "cancelled" && run.is_cancelled) return true;
    if (hasEnded(run) && run.status !== "cancelled") throw alreadyFinished();
    if (!run.is_cancelled) store.addAction(run, "cancellation", actor);
    if (isExecuting(run)) return false;
    recordCancelled(store, run);
    return true;
  });
}

/** Ends a run that nothing is executing. Call it inside a transaction. */
export function recordCancelled(store: RunStore, run: StoredRun): RunResult {
  const report = store.report(run);
  const position = report.trace.events.length;
  const trace = new TraceLog(report.trace.events);
  const status = { status: "cancelled", reason: "cancelled" } as const;
  if (run.status !== "cancelled") trace.emit("run_completed", undefined, status, position);
  const { pending_waits: _waits, retryable_calls: _calls, ...kept } = report;
  const ending = { ...kept, ...status, errors: [], pending_approvals: [], pending_interactions: [] };
  const result = { ...ending, phase: phaseOf(ending), trace: { ...report.trace, events: trace.events } };
  store.saveProgress(run, trace.events.slice(position), run.elapsed_ms);
  store.release(run.id, result);
  return result;
}

export function alreadyFinished(): ToubaError {
  return new ToubaError("RunAlreadyFinished", "the run has already finished", { help: "read the run to see how" });
}

function ownerIsSlow(runId: string): ToubaError {
  return new ToubaError("RunInProgress", "the cancellation is recorded, and the run's process has yet to act on it", {
    help: `it will as soon as it can; see: touba runs show ${runId}`,
  });
}

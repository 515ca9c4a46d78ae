import type { TraceEvent } from "../core/runtime/trace.ts";

const FIRST_DELAY_MS = 2000;
const MAX_DELAY_MS = 60 * 60_000;
/** These take about four hours. A provider that still fails then more likely has a wrong key than an outage. */
const MAX_RESUMES = 14;

/**
 * How long a server waits before it resumes a run whose model has just failed, or `undefined` if it gives up. The delay
 * doubles with each attempt that has completed no call. The trace holds that count, so it outlives a restart.
 */
export function outageBackoffMs(events: TraceEvent[]): number | undefined {
  const sinceProgress = events.slice(events.findLastIndex(({ kind }) => kind === "call_completed") + 1);
  const failures = sinceProgress.filter(({ kind }) => kind === "run_completed").length;
  if (failures > MAX_RESUMES) return undefined;
  const delay = Math.min(FIRST_DELAY_MS * 2 ** (failures - 1), MAX_DELAY_MS);
  // Runs that failed together do not all come back in the same instant.
  return Math.round(delay * (1 + Math.random() / 4));
}

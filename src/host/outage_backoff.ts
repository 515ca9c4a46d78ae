import type { TraceEvent } from "../core/runtime/trace.ts";

const FIRST_DELAY_MS = 2000;
const MAX_DELAY_MS = 60 * 60_000;
/**
 * This many resumes take about four hours. A provider that still fails then probably has a wrong key, not an outage.
 */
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
  // Jitter keeps runs that failed together from all retrying at the same instant.
  return Math.round(delay * (1 + Math.random() / 4));
}

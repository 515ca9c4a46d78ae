/** Which earlier run, if any, a client's call repeats. */

import { hasEnded } from "../../core/runtime/phase.ts";
import { effectsOf } from "../../platform/journal/effects.ts";
import type { StoredRun } from "../../platform/journal/run_rows.ts";
import type { RunStore } from "../../platform/journal/run_store.ts";
import { actionsOf } from "../../platform/journal/run_values.ts";

/** How long a result that its client never got is kept for that client's repeat. */
const OWED_MS = 10 * 60_000;

/**
 * The files that distinguish setups. Profiles share a journal, and a call under one never repeats a call under another.
 */
const FILES = ["program", "manifest", "secrets", "project", "profile", "runPlan"];

export interface Repeat {
  /** From `callDigest`. */
  digests: string[];
  session: string;
  isRead: boolean;
  /** Today's files, as the journal would keep them. */
  setup: Record<string, unknown>;
}

export interface Earlier {
  run: StoredRun;
  /** Set if the run belongs to another setup. This call can then only be told that a write may have taken effect. */
  isForeign: boolean;
}

/** The runs that a call may take over: ended ones first, then the oldest. Call this inside a transaction. */
export function earlierRuns(store: RunStore, call: Repeat): Earlier[] {
  const requests = call.digests.flatMap((digest) => store.requests.find(digest));
  const earlier = [...new Map(requests.map((request) => [request.run_id, request])).values()].flatMap((request) => {
    const run = store.get(request.run_id);
    const isUnknown = !call.isRead && isOutcomeUnknown(store, run);
    const isForeign = FILES.some((file) => run.setup[file] !== call.setup[file]);
    // A write whose outcome is unknown always matches, whoever repeats it and whatever has been edited since.
    if (isUnknown) return [{ run, isForeign }];
    // The same call from two live clients is two separate calls.
    const isAnothers = request.session !== call.session && request.holder && store.isAlive(request.holder);
    return isForeign || isAnothers || !isOwed(store, run, call.isRead) ? [] : [{ run, isForeign }];
  });
  return earlier.sort(({ run: a }, { run: b }) => Number(hasEnded(b)) - Number(hasEnded(a)) || a.id - b.id);
}

function isOutcomeUnknown(store: RunStore, run: StoredRun): boolean {
  if (run.phase === "running" || run.phase === "done") return false;
  return effectsOf(store, run).some(({ outcome }) => outcome === "unknown");
}

function isOwed(store: RunStore, run: StoredRun, isRead: boolean): boolean {
  if (run.phase === "waiting") return true;
  if (run.spec === null) return false;
  // A read is simply made again, unless that would ask a person the same question twice.
  if (isRead && actionsOf(store, run).length === 0) return false;
  if (run.phase === "running" || Date.now() - Date.parse(run.updated_at) < OWED_MS) return true;
  // To start afresh would repeat what a run that was cut short has already done.
  return run.phase !== "done" && effectsOf(store, run).some(({ outcome }) => outcome === "applied");
}

import { refuseLeak } from "../core/authority/leaks/leaks.ts";
import { ToubaError } from "../core/errors/touba_error.ts";
import type { Actor } from "../core/runtime/audit_events.ts";
import { keyOfAnswer, retryKey } from "../core/runtime/journal_keys.ts";
import { phaseOf } from "../core/runtime/phase.ts";
import type { Question } from "../core/runtime/questions.ts";
import type { RunResult } from "../core/runtime/result.ts";
import type { StoredRun } from "../platform/journal/run_rows.ts";
import type { RunStore } from "../platform/journal/run_store.ts";
import { type GivenAnswer, validateAnswer } from "./answer.ts";
import type { OpenHost } from "./open_host.ts";
import { remember } from "./remember.ts";

/** An answer or a retry given from outside a run, which its replay will find. With neither, the run only resumes. */
export interface Intervention {
  answer?: GivenAnswer;
  retry?: Actor;
}

/** Call this inside a transaction. With `leavesWaiting`, the run is marked as due, for another process to execute. */
export function recordIntervention(
  host: OpenHost,
  store: RunStore,
  run: StoredRun,
  { answer, retry }: Intervention,
  leavesWaiting: boolean,
): void {
  if (!answer && !retry) return;
  const by = (answer ?? retry)!.by;
  refuseLeak(host.secrets.current().guard, by, "SecretValueInUserInteraction", "the name");
  const left = answer ? recordAnswer(host, store, run, answer) : recordRetry(store, run, retry!);
  if (!leavesWaiting || !left) return;
  const phase = phaseOf(left);
  if (run.is_cancelled || phase === "unresolved") store.release(run.id, { ...left, phase });
  else store.release(run.id, { ...left, phase: "waiting" }, host.time.now());
}

/** Records the answer, and returns the run's result without the question that it answered. */
function recordAnswer(host: OpenHost, store: RunStore, run: StoredRun, given: GivenAnswer): RunResult {
  const { id, answer } = validateAnswer(host, run.ending, given);
  store.addRecord(run.id, id, JSON.stringify(answer));
  const { by, via } = given;
  if (typeof answer === "string") store.addAction(run, "answer", { by, via }, { id });
  else if ("outcome" in answer) store.addAction(run, "resolution", { by, via }, { id, decision: answer.outcome });
  else {
    const signer = answer.decision === "expired" ? {} : { by: by ?? answer.subject_ref, via };
    store.addAction(run, "decision", signer, { id, decision: answer.decision });
    const scope = "decision" in given && answer.decision === "approved" ? given.remember : undefined;
    const approval = run.ending!.pending_approvals.find((each) => each.id === id)!;
    if (scope) remember(host, store, run, approval, { ...signer, scope });
  }

  const ending = run.ending!;
  const others = <Q extends Question>(open: Q[]): Q[] => open.filter((question) => question.id !== id);
  return {
    ...ending,
    pending_interactions: others(ending.pending_interactions),
    pending_approvals: others(ending.pending_approvals),
    unresolved_effects: others(ending.unresolved_effects),
    resolvable_effects: ending.resolvable_effects && others(ending.resolvable_effects),
  };
}

/** A resumable run needs no record in order to continue, so retrying it is the same as resuming it. */
function recordRetry(store: RunStore, run: StoredRun, actor: Actor): RunResult | null {
  const calls = run.ending?.retryable_calls ?? [];
  // A call with an idempotency key is safe to repeat even if it took effect, so it is also listed as retryable.
  const isRetryable = ({ id }: Question): boolean => calls.includes(keyOfAnswer(id));
  if (run.phase === "unresolved" && !run.ending!.unresolved_effects.every(isRetryable)) {
    throw new ToubaError("EffectOutcomeUnknown", "a call of this run may have taken effect, so it is not made again", {
      help: "find out from the system that it writes to, then say which with touba runs resolve",
    });
  }
  if (calls.length === 0 && run.phase !== "resumable") {
    const why = run.status === "failure" ? `${run.reason} is not the failure of a call that may go again` : "it waits";
    throw new ToubaError("RunNotRetryable", `there is nothing to retry in this run: ${why}`, {
      help: run.status === "failure" ? "fix the cause, and start a new run" : "give it what it waits for",
    });
  }
  for (const key of calls) store.addRecord(run.id, retryKey(key), "true");
  store.addAction(run, "retry", actor);
  return run.ending && { ...run.ending, retryable_calls: undefined, unresolved_effects: [] };
}

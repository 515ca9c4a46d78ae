import type { OpenQuestions } from "./questions.ts";
import type { RunReport } from "./result.ts";

/**
 * The state of a run, named by what it needs in order to continue:
 *
 * - `running`: nothing, since a process has it.
 * - `waiting`: an answer, or a deadline.
 * - `unresolved`: an operator's finding on a side effect whose outcome is unknown.
 * - `resumable`: a resume.
 * - `done`: it is over.
 */
export const PHASES = ["running", "waiting", "unresolved", "resumable", "done"] as const;
export type Phase = (typeof PHASES)[number];

type Standing = Pick<RunReport, "status"> & Partial<OpenQuestions>;

/** `isFinal` says whether a failure or a cancellation is permanent. Only the code that ended the attempt knows that. */
export function phaseOf(run: Standing, isFinal = true): Phase {
  const { status, pending_approvals = [], pending_interactions = [], unresolved_effects = [], pending_waits = [] } =
    run;
  if (status === "running" || status === "queued") return "running";
  if (status === "interrupted") return "resumable";
  if (status === "success") return "done";
  if (pending_approvals.length + pending_interactions.length + pending_waits.length > 0) return "waiting";
  if (unresolved_effects.length > 0) return "unresolved";
  return isFinal || status === "stopped" ? "done" : "resumable";
}

/** Whether a run will never be executed again. A failure is left out, since an operator may retry it. */
export function isOver(run: Pick<RunReport, "status" | "phase"> & { is_cancelled: boolean }): boolean {
  if (run.is_cancelled && hasEnded(run)) return true;
  return run.phase === "done" && run.status !== "failure";
}

/** Whether a run has an outcome to give its caller. An operator may still continue an unresolved or resumable run. */
export function hasEnded({ status, phase }: Pick<RunReport, "status" | "phase">): boolean {
  return phase !== "running" && phase !== "waiting" && status !== "interrupted";
}

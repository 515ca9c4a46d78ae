import type { HumanDecision, PendingApproval, PendingInteraction } from "../questions.ts";

/** Talks to a person who is present during a run. If a method is absent or returns `undefined`, the run pauses. */
export interface Prompter {
  /** Called once for each message: a resume does not show again what was shown. */
  show?(text: string): void;
  approve?(approval: PendingApproval, signal: AbortSignal): Promise<HumanDecision | undefined>;
  ask?(interaction: PendingInteraction, signal: AbortSignal): Promise<string | undefined>;
}

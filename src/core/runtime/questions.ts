import type { Ref, Value } from "../air/model.ts";
import type { Policy, Signer } from "../authority/rules/approval_policy.ts";
import type { Cause } from "../authority/rules/decide_call.ts";
import type { Rememberable } from "../authority/rules/remembering.ts";

/** What a run can ask of a person. `id` names one occurrence, and is the journal key of its answer. */
export type Question = PendingApproval | PendingInteraction | UnresolvedEffect;

export interface PendingApproval {
  kind: "approval";
  id: string;
  approval_ref: string;
  /** What is being approved. For a tool's own policy, the call's arguments. */
  context: Value;
  policy: Policy;
  /** The people that `policy.distinct_from` refers to. */
  initiator: string | null;
  previous_signer: string | null;
  expires_at: string | null;
  /** Why approval is needed, if there is a reason besides a policy that always asks. */
  causes?: Cause[];
  /** How an approval may be remembered. Absent if it may not be. */
  remember?: Rememberable;
}

export interface PendingInteraction {
  kind: "interaction";
  id: string;
  interaction_ref: string;
  prompt: string;
}

/** A call that was dispatched, and whose outcome only an operator can find out. */
export interface UnresolvedEffect {
  kind: "effect";
  id: string;
  tool_ref: Ref;
  effect_id: string;
  arguments: Value;
  /** Set when the handler said that the call took effect, so that only its result is missing. */
  acted?: true;
}

/** A `wait` that is too long to hold a process for. Time answers it, and no person can. */
export interface PendingWait {
  kind: "wait";
  id: string;
  until: string;
}

export interface HumanDecision extends Signer {
  decision: "approved" | "rejected";
  comment?: string;
}

/**
 * An operator's finding. After `not_applied` the call is sent again. After `failed` the program gets an error to catch.
 */
export type Resolution = { outcome: "applied"; result: Value } | { outcome: "not_applied" | "failed" };

interface Answers {
  /** `at` is when the decision was given. Older journals did not keep it. */
  approval: (HumanDecision & { at?: number }) | { decision: "expired" };
  interaction: string;
  effect: Resolution;
}

export type Answer<Q extends Question = Question> = Answers[Q["kind"]];

/** What a run waits for, as its result lists it. */
export interface OpenQuestions {
  pending_interactions: PendingInteraction[];
  pending_approvals: PendingApproval[];
  unresolved_effects: UnresolvedEffect[];
  /** Absent when there are none. */
  pending_waits?: PendingWait[];
  /**
   * The calls of a failed run that an operator may resolve, though the run does not wait for that. They are those that
   * a resume would resend under their idempotency key, and those that took effect without a usable result. Absent when
   * there are none.
   */
  resolvable_effects?: UnresolvedEffect[];
}

/** Every call that `touba runs resolve` can settle. */
export function effectsToResolve(open: OpenQuestions): UnresolvedEffect[] {
  return [...open.unresolved_effects, ...open.resolvable_effects ?? []];
}

export function questionsOf(open: OpenQuestions): Question[] {
  return [...open.pending_approvals, ...open.pending_interactions, ...open.unresolved_effects];
}

/** The deadlines of a run's approvals and waits, soonest first. */
export function deadlinesOf(open: OpenQuestions): { question: PendingApproval | PendingWait; at: number }[] {
  const questions = [...open.pending_approvals, ...open.pending_waits ?? []];
  return questions.flatMap((question) => {
    const deadline = question.kind === "wait" ? question.until : question.expires_at;
    return deadline === null ? [] : { question, at: Date.parse(deadline) };
  }).sort((a, b) => a.at - b.at);
}

/** When a waiting run should next be resumed, if nobody answers it first. */
export function wakeAt(open: OpenQuestions): number | undefined {
  return deadlinesOf(open)[0]?.at;
}

export function hasExpired({ expires_at }: PendingApproval, now: number = Date.now()): boolean {
  return expires_at !== null && now >= Date.parse(expires_at);
}

import type { Value } from "../air/model.ts";
import type { LeakGuard } from "../authority/leaks/leak_guard.ts";
import { refuseLeak } from "../authority/leaks/leaks.ts";
import { checkCanBeSigned, checkSigner, type Policy, UNNAMED_SIGNER } from "../authority/rules/approval_policy.ts";
import type { Cause } from "../authority/rules/decide_call.ts";
import type { Rememberable } from "../authority/rules/remembering.ts";
import { type Failure, fromFailure, orFailure } from "./failure.ts";
import type { Frame } from "./frame.ts";
import { Halt } from "./halt.ts";
import { answerKey, approvalOpenedKey } from "./journal_keys.ts";
import { type Answer, hasExpired, type HumanDecision, type PendingApproval } from "./questions.ts";
import { receiveAnswer, waitFor } from "./receive_answer.ts";
import { leakGuard, type Run } from "./run.ts";
import { END_OF_TIME } from "./time.ts";
import type { Site } from "./trace.ts";

export interface ApprovalRequest {
  ref: string;
  context: Value;
  policy: Policy;
  causes?: Cause[];
  remember?: Rememberable;
}

type Decided = Answer<PendingApproval>;

/** Gets a person's decision on one occurrence of an approval, or pauses the run. */
export async function awaitDecision(run: Run, frame: Frame, site: Site, request: ApprovalRequest): Promise<Decided> {
  const { ref: approval_ref, context, policy, causes = [], remember = run.spec.remember } = request;
  const id = answerKey("approval", site.key);
  const parties = { policy, initiator: run.spec.initiator ?? null, previous_signer: frame.previousSigner };
  const opened = await frame.journal.once<{ at: number } | { failure: Failure }>(
    approvalOpenedKey(site.key),
    () =>
      orFailure(() => {
        refuseLeak(
          leakGuard(run),
          [context, policy.exclude_signers ?? []],
          "SecretValueInUserInteraction",
          "what is to be approved",
        );
        checkCanBeSigned(parties);
        return { at: run.time.now() };
      }),
  );
  if ("failure" in opened) throw fromFailure(opened.failure);

  const deadline = policy.timeout_ms === undefined ? undefined : Math.min(opened.at + policy.timeout_ms, END_OF_TIME);
  const expires_at = deadline === undefined ? null : new Date(deadline).toISOString();
  const approval: PendingApproval = {
    kind: "approval",
    id,
    approval_ref,
    context,
    ...parties,
    expires_at,
    ...causes.length > 0 && { causes },
    ...remember && { remember },
  };
  run.trace.emit("human_approval_requested", site, { approval_id: id, approval_ref, expires_at });

  const answer = await receiveAnswer(run, frame, approval, async () => {
    const decision = hasExpired(approval, run.time.now())
      ? undefined
      : run.presets.decide(approval) ?? await waitFor(run, run.prompter.approve?.(approval, run.clock.signal));
    const now = run.time.now();
    return decision || hasExpired(approval, now)
      ? validateDecision(leakGuard(run), approval, decision, now)
      : undefined;
  });
  if (answer === undefined) {
    run.trace.emit("human_approval_paused", site, { approval_id: id, approval_ref });
    run.unanswered.push(approval);
    throw Halt.pauseFor(approval);
  }
  const subject_ref = answer.decision === "expired" ? undefined : answer.subject_ref;
  run.trace.emit("human_approval_decided", site, {
    approval_id: id,
    approval_ref,
    decision: answer.decision,
    subject_ref,
  });
  if (answer.decision !== "expired") frame.previousSigner = subject_ref ?? UNNAMED_SIGNER;
  return answer;
}

/** Like `awaitDecision`, but a rejection or an expiry stops the run. */
export async function requireApproval(run: Run, frame: Frame, site: Site, request: ApprovalRequest): Promise<Decided> {
  const answer = await awaitDecision(run, frame, site, request);
  if (answer.decision !== "approved") throw new Halt("stopped", `human_approval_${answer.decision}`);
  return answer;
}

/**
 * Checks a decision from any front end and returns what to record. After the deadline it counts as expired. A decision
 * that the policy refuses throws and is not recorded, so the right person can still give theirs.
 */
export function validateDecision(
  guard: LeakGuard,
  approval: PendingApproval,
  decision: HumanDecision | undefined,
  now: number = Date.now(),
): Decided {
  if (decision === undefined || hasExpired(approval, now)) return { decision: "expired" };
  refuseLeak(guard, decision, "SecretValueInUserInteraction", "the decision");
  checkSigner(approval, decision);
  return { ...decision, at: now };
}

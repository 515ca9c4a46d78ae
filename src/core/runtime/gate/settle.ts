/**
 * The last step of a call: turning its outcome into a value or an error, and noting what can be retried or resolved.
 */

import type { Tool, Value } from "../../air/model.ts";
import { nameOf } from "../../air/refs.ts";
import { type Label, labelError, untrusted } from "../../authority/trust/labels.ts";
import { ownLabel, resultLabel } from "../../authority/trust/untrusted_data.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { isSpentBudget } from "../budget.ts";
import { fromFailure, toFailure } from "../failure.ts";
import { answerKey, outcomeKey } from "../journal_keys.ts";
import type { UnresolvedEffect } from "../questions.ts";
import { receiveAnswer } from "../receive_answer.ts";
import { callId, currentBinding, type Round, type ToolCall } from "./call.ts";
import { type Failed, type Outcome, outcomeUnknown } from "./outcome.ts";
import { mayRepeat } from "./retry.ts";
import type { Allowed, FinalVerdict } from "./verdict.ts";

export function settle(round: Round, verdict: FinalVerdict, outcome: Outcome): Value {
  const { call, history } = round;
  if (history.mayHaveHadEffect || countsAsSideEffect(verdict, outcome)) call.frame.forbidFallback();
  if ("failure" in outcome) throw labelError(settleFailure(round, verdict, outcome), labelOfFailure(call, verdict));
  call.frame.resultLabel = labelOfResult(call, verdict.kind === "refused" ? {} : verdict);
  return outcome.value;
}

/** Errors are labelled too, because even a lookup's error may quote the untrusted key that it was given. */
function labelOfFailure(call: ToolCall, verdict: FinalVerdict): Label {
  if (verdict.kind === "refused" || !call.run.host.bound?.manifest.value.untrusted_data) return undefined;
  return labelOfResult(call, verdict) ?? call.label;
}

/** A result keeps its recorded label. One recorded before the manifest had `untrusted_data` is labelled now. */
function labelOfResult(call: ToolCall, { sources }: Pick<Allowed, "sources">): Label {
  if (!call.run.host.bound?.manifest.value.untrusted_data) return undefined;
  if (sources === "own") return ownLabel(call.tool, callId(call));
  if (sources) return untrusted(...sources);
  return resultLabel(call.tool, currentBinding(call), call.label, callId(call));
}

/**
 * Whether the call counts as a side effect. One with no declared contract counts only if it failed and may have run.
 */
function countsAsSideEffect(verdict: FinalVerdict, outcome: Outcome): boolean {
  // A refused round has a value only when an operator found that an earlier round had taken effect.
  if (verdict.kind === "refused") return outcome.effect === "applied";
  if (verdict.kind !== "write" || outcome.effect === "not_applied") return false;
  return "failure" in outcome || verdict.contract !== "undeclared";
}

function settleFailure(round: Round, verdict: FinalVerdict, outcome: Failed): ToubaError {
  const { call: { run, frame }, history, key } = round;
  const error = errorOf(round, verdict, outcome);
  const contract = verdict.kind === "write" ? verdict.contract : "none";
  if (outcome.reported && !frame.owner) run.reported.set(error, outcome.reported);
  if (round.isReplay) run.replayed.add(error);
  const isUnknown = outcome.effect === "unknown";
  // An unknown outcome needs only a resume, so no round is listed for a retry. The empty entry is still set, so that a
  // `parallel` can add the rounds of its other branches.
  if (mayRepeat(contract, outcome) && !isSpentBudget(error)) run.failedRounds.set(error, isUnknown ? [] : [key]);
  if (isUnknown && contract === "none") run.retryable.set(error, [key]);
  else if (isUnknown) {
    frame.journal.forget(outcomeKey(key));
    run.lostRounds.add(key);
    (contract === "idempotent_write" ? run.resolvable : run.unanswered).push(unresolved(round));
    run.clock.check();
  } else if (outcome.effect === "applied") {
    if (contract !== "none" && frame.owner) run.resolvable.push({ ...unresolved(round), acted: true });
  } else if (history.mayHaveHadEffect) {
    // An operator must resolve this. A resume would only replay the refusal, and never learn what the lost dispatch
    // did.
    run.unanswered.push(unresolved(round));
  }
  return error;
}

function errorOf(
  { history, isReplay }: Round,
  verdict: FinalVerdict,
  { effect, receipt_ref, failure }: Failed,
): ToubaError {
  const facts = { ...failure.facts };
  if (verdict.kind === "write") facts.effect_outcome = effect;
  // This round had no effect, but an earlier, lost dispatch still may have had one.
  if (history.mayHaveHadEffect && effect === "not_applied") facts.effect_outcome = "unknown";
  if (receipt_ref !== undefined) facts.receipt_ref = receipt_ref;
  const isOldRefusal = verdict.kind === "refused" && isReplay;
  const help = isOldRefusal
    ? `this refusal is from the journal, and stands. For a new run: ${failure.help}`
    : failure.help;
  return fromFailure({ ...failure, help, facts });
}

/** Whether an operator has resolved this round, in a record that this attempt has yet to read. */
export function hasResolution({ call, key, isResolved }: Round): boolean {
  return !isResolved && call.frame.journal.isRecorded(answerKey("effect", key));
}

/** Returns the outcome that an operator recorded, or `undefined` if the call had no effect and may be sent again. */
export async function resolveByOperator(round: Round): Promise<Outcome | undefined> {
  const { run, frame, tool } = round.call;
  const question = unresolved(round);
  const resolution = await receiveAnswer(run, frame, question, () => Promise.resolve(undefined));
  if (!resolution) {
    frame.forbidFallback();
    run.unanswered.push(question);
    throw outcomeUnknown(tool);
  }
  round.isResolved = true;
  round.history.mayHaveHadEffect = false;
  if (resolution.outcome === "applied") return { effect: "applied", value: resolution.result };
  return resolution.outcome === "failed" ? { effect: "not_applied", failure: toFailure(foundFailed(tool)) } : undefined;
}

function foundFailed(tool: Tool): ToubaError {
  return new ToubaError(
    "EffectResolvedAsFailed",
    `an operator found that ${nameOf(tool.ref)} failed and had no effect`,
    {
      help: "catch it with on failure handler, or make the call again with touba runs retry",
    },
  );
}

function unresolved({ call, key }: Round): UnresolvedEffect {
  const { tool, args } = call;
  return { kind: "effect", id: answerKey("effect", key), tool_ref: tool.ref, effect_id: callId(call), arguments: args };
}

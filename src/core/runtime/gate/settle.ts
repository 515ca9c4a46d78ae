/** The last step of a call: its outcome becomes a value or an error, and the run learns what may follow from it. */

import type { Value } from "../../air/model.ts";
import { type Label, labelError, untrusted } from "../../authority/trust/labels.ts";
import { ownLabel, resultLabel } from "../../authority/trust/untrusted_data.ts";
import type { ToubaError } from "../../errors/touba_error.ts";
import { isSpentBudget } from "../budget.ts";
import { fromFailure } from "../failure.ts";
import { answerKey, outcomeKey } from "../journal_keys.ts";
import type { UnresolvedEffect } from "../questions.ts";
import { receiveAnswer } from "../receive_answer.ts";
import { callId, currentBinding, type Round, type ToolCall } from "./call.ts";
import { type Failed, type Outcome, outcomeUnknown } from "./outcome.ts";
import { mayRepeat } from "./retry.ts";
import type { Allowed, FinalVerdict } from "./verdict.ts";

export function settle(round: Round, verdict: FinalVerdict, outcome: Outcome): Value {
  const { call, history } = round;
  const label = verdict.kind === "refused" ? undefined : labelOfResult(call, verdict);
  if (history.mayHaveActed || hasActed(verdict, outcome)) call.frame.forbidFallback();
  if ("failure" in outcome) throw labelError(settleFailure(round, verdict, outcome), label);
  call.frame.resultLabel = label;
  return outcome.value;
}

/** A result keeps the label that was recorded with it. One from before the manifest asked for labels gets today's. */
function labelOfResult(call: ToolCall, { sources }: Allowed): Label {
  if (!call.run.host.bound?.manifest.value.untrusted_data) return undefined;
  if (sources === "own") return ownLabel(call.tool, callId(call));
  if (sources) return untrusted(...sources);
  return resultLabel(call.tool, currentBinding(call), call.label, callId(call));
}

/** A call with no contract is taken to have acted only when it fails in a way that leaves that open. */
function hasActed(verdict: FinalVerdict, outcome: Outcome): boolean {
  if (verdict.kind !== "write" || outcome.effect === "not_applied") return false;
  return "failure" in outcome || verdict.contract !== "undeclared";
}

function settleFailure(round: Round, verdict: FinalVerdict, outcome: Failed): ToubaError {
  const { call: { run, frame }, key } = round;
  const error = errorOf(round, verdict, outcome);
  const contract = verdict.kind === "write" ? verdict.contract : "none";
  if (outcome.reported && !frame.owner) run.reported.set(error, outcome.reported);
  if (round.isReplay) run.replayed.add(error);
  const isUnknown = outcome.effect === "unknown";
  // A resume alone takes an unknown outcome further. Its empty list lets a `parallel` add its other branches' rounds.
  if (mayRepeat(contract, outcome) && !isSpentBudget(error)) run.failedRounds.set(error, isUnknown ? [] : [key]);
  if (isUnknown && contract === "none") run.retryable.set(error, [key]);
  else if (isUnknown) {
    frame.journal.forget(outcomeKey(key));
    run.lostRounds.add(key);
    if (contract !== "idempotent_write") run.unanswered.push(unresolved(round));
    run.clock.check();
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
  // That this round did not act says nothing of the one that was lost.
  if (history.mayHaveActed && effect === "not_applied") facts.effect_outcome = "unknown";
  if (receipt_ref !== undefined) facts.receipt_ref = receipt_ref;
  const isOldRefusal = verdict.kind === "refused" && isReplay;
  const help = isOldRefusal
    ? `this refusal is from the journal, and stands. For a new run: ${failure.help}`
    : failure.help;
  return fromFailure({ ...failure, help, facts });
}

/** The outcome that an operator found, or `undefined` if the call did not act and may go again. */
export async function resolveByOperator(round: Round): Promise<Outcome | undefined> {
  const { run, frame, tool } = round.call;
  const question = unresolved(round);
  const resolution = await receiveAnswer(run, frame, question, () => Promise.resolve(undefined));
  if (resolution) return resolution.outcome === "applied" ? { effect: "applied", value: resolution.result } : undefined;
  frame.forbidFallback();
  run.unanswered.push(question);
  throw outcomeUnknown(tool);
}

function unresolved({ call, key }: Round): UnresolvedEffect {
  const { tool, args } = call;
  return { kind: "effect", id: answerKey("effect", key), tool_ref: tool.ref, effect_id: callId(call), arguments: args };
}

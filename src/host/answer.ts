import type { Tool, Value } from "../core/air/model.ts";
import { nameOf } from "../core/air/refs.ts";
import { refuseLeak } from "../core/authority/leaks/leaks.ts";
import type { RememberScope } from "../core/authority/rules/remembering.ts";
import { ToubaError } from "../core/errors/touba_error.ts";
import { validateDecision } from "../core/runtime/approvals.ts";
import type { Actor } from "../core/runtime/audit_events.ts";
import { checkResult } from "../core/runtime/gate/outcome.ts";
import type { Host } from "../core/runtime/ports/host.ts";
import {
  type Answer,
  effectsToResolve,
  hasExpired,
  type HumanDecision,
  type OpenQuestions,
  type Question,
  questionsOf,
  type Resolution,
  type UnresolvedEffect,
} from "../core/runtime/questions.ts";
import type { Time } from "../core/runtime/time.ts";

/** An answer from outside the run. `id` may be left out when only one question of its kind is open. */
export type GivenAnswer =
  & { id?: string }
  /** Who gave the answer, for the audit. For a decision, `by` defaults to its `subject_ref`. */
  & Actor
  & ({ decision: HumanDecision; remember?: RememberScope } | { text: string } | { resolution: Resolution });

/** Finds the question that an answer is for, and validates the answer. If it is refused, the question stays open. */
export function validateAnswer(
  host: Host & { time: Time },
  open: OpenQuestions | null,
  given: GivenAnswer,
): { id: string; answer: Answer } {
  const { guard } = host.secrets.current();
  if ("decision" in given) {
    const approval = pick(open?.pending_approvals, given.id, "approval");
    return { id: approval.id, answer: validateDecision(guard, approval, given.decision, host.time.now()) };
  }
  if ("text" in given) {
    const { id } = pick(open?.pending_interactions, given.id, "question");
    refuseLeak(guard, given.text, "SecretValueInUserInteraction", "the answer");
    return { id, answer: given.text };
  }
  const effect = pick(open ? effectsToResolve(open) : [], given.id, "effect");
  const { id } = effect;
  const { resolution } = given;
  if (resolution.outcome === "applied") {
    return { id, answer: { outcome: "applied", result: readResult(host, effect, resolution.result) } };
  }
  if (!effect.acted) return { id, answer: resolution };
  throw new ToubaError(
    "EffectAlreadyApplied",
    `the handler of ${nameOf(effect.tool_ref)} said that this call took effect`,
    {
      help: "resolve it as applied, with the result that it should have given",
    },
  );
}

/**
 * Checks an answer from a page or a request, which may be stale. It must give the id of one occurrence, so that an
 * answer sent twice cannot also answer the next question.
 */
export function checkWaitsFor(open: OpenQuestions | null, id: string): void {
  const question = open && [...questionsOf(open), ...open.resolvable_effects ?? []].find((each) => each.id === id);
  if (!question) throw notWaitingFor();
  if (question.kind === "approval" && hasExpired(question)) {
    throw new ToubaError("HumanApprovalExpired", `the approval expired at ${question.expires_at}`, {
      help: "the run goes on as its program says for an expired approval",
    });
  }
}

export function notWaitingFor(): ToubaError {
  return new ToubaError("RunNotWaiting", "the run is not waiting for that", { help: "see what the run waits for" });
}

function pick<Q extends Question>(open: Q[] = [], id: string | undefined, noun: string): Q {
  const [question, ...others] = open.filter((each) => id === undefined || namesOf(each).includes(id));
  if (question === undefined) {
    throw new ToubaError("RunNotWaiting", `the run is not waiting for ${id === undefined ? "any" : "that"} ${noun}`, {
      help: "touba runs show says what it waits for; an interrupted run needs touba runs resume first",
    });
  }
  if (others.length === 0) return question;
  throw new ToubaError("RunQuestionAmbiguous", `the run is waiting for more than one ${noun}`, {
    help: `name one by its id (--${noun} ID): ${[question, ...others].map((each) => each.id).join(", ")}`,
  });
}

function namesOf(question: Question): string[] {
  if (question.kind === "effect") return [question.id, question.effect_id];
  return [question.id, question.kind === "approval" ? question.approval_ref : question.interaction_ref];
}

function readResult(host: Host, { tool_ref }: UnresolvedEffect, given: unknown): Value {
  const [tool, manifest] = [host.program.callable(tool_ref) as Tool, host.bound?.manifest];
  const { guard } = host.secrets.current();
  return checkResult(host, { tool, guard, manifest, binding: manifest?.value.bindings.get(tool_ref) }, given);
}

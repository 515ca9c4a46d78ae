/** What a remote caller may do with runs. The HTTP API, `/mcp` and the console all ask here. */

import type { Caller } from "../core/authority/request.ts";
import { checkSigner, type Signer } from "../core/authority/rules/approval_policy.ts";
import type { RememberScope } from "../core/authority/rules/remembering.ts";
import { ToubaError } from "../core/errors/touba_error.ts";
import type { PendingApproval, Question } from "../core/runtime/questions.ts";
import type { RunReport } from "../core/runtime/result.ts";
import type { RememberedAnswer } from "../platform/journal/remembered_answers.ts";
import type { RunFilter } from "../platform/journal/run_filter.ts";

export const RIGHTS = ["start", "read", "read_all", "read_values", "decide", "decide_own", "operate"] as const;
export type Right = (typeof RIGHTS)[number];

/** Whoever holds a token, or sits at the machine. */
export interface Identity extends Signer {
  may: readonly Right[];
  /** The handle of its token. The server's own token has none. */
  credential?: string;
}

/** The holder of a server's own token, who has no name and no role. */
export const SERVER_OWNER: Identity = { roles: [], may: RIGHTS.filter((right) => right !== "read_values") };

/** Whether an identity signed in to a server. Any other belongs to someone who can start Touba themselves. */
export function isRemote({ roles }: Identity): boolean {
  return roles !== undefined;
}

/** An identity as the caller of the runs that it starts. */
export function callerOf({ subject_ref, roles, credential }: Identity): Caller {
  return { initiator: subject_ref, roles, credential };
}

interface Initiated {
  initiator: string | null;
}

type ListFilter = Pick<RunFilter, "initiator" | "input" | "containing">;

export const RIGHTS_TO_DECIDE: Right[] = ["decide", "decide_own"];

/** Which questions of one kind a caller's rights let it answer. An approval's policy may still refuse the signer. */
export function answerableBy(caller: Identity, kind: Question["kind"]): "all" | "own" | undefined {
  if (may(caller, kind === "effect" ? "operate" : "decide")) return "all";
  return kind !== "effect" && may(caller, "decide_own") ? "own" : undefined;
}

export function mayAnswer(caller: Identity, run: Initiated, kind: Question["kind"]): boolean {
  const which = answerableBy(caller, kind);
  return which === "all" || (which === "own" && isOwn(caller, run));
}

export function checkMayAnswer(caller: Identity, run: Initiated, kind: Question["kind"]): void {
  if (!mayAnswer(caller, run, kind)) throw rightRequired([kind === "effect" ? "operate" : "decide"]);
}

export function may(caller: Identity, ...anyOf: Right[]): boolean {
  return anyOf.some((right) => caller.may.includes(right));
}

export function checkMay(caller: Identity, ...anyOf: Right[]): void {
  if (!may(caller, ...anyOf)) throw rightRequired(anyOf);
}

export function mayRead(caller: Identity, run: Initiated): boolean {
  return may(caller, "read_all") || (may(caller, "read") && isOwn(caller, run));
}

/** Narrows a list's filter to the runs that the caller may read. Searching by an input counts as reading that input. */
export function readableBy<Filter extends ListFilter>(caller: Identity, filter: Filter): Filter {
  checkMay(caller, "read", "read_all");
  if ((filter.input ?? filter.containing?.input) !== undefined) checkMay(caller, "read_values");
  if (may(caller, "read_all")) return filter;
  if (filter.initiator !== undefined && filter.initiator !== caller.subject_ref) throw rightRequired(["read_all"]);
  return { ...filter, initiator: caller.subject_ref };
}

/** Whether a caller that can see a run may also see its result, its messages and its questions. */
export function maySeeOutcome(caller: Identity, run: Initiated): boolean {
  return caller === SERVER_OWNER || may(caller, "read_values") || isOwn(caller, run);
}

export function checkMaySeeOutcome(caller: Identity, run: Initiated): void {
  if (!maySeeOutcome(caller, run)) throw rightRequired(["read_values"]);
}

/** Whether a caller sees what every run asks, and not only what is put to it. */
export function maySeeAllQuestions(caller: Identity): boolean {
  return may(caller, "read_all") && maySeeOutcome(caller, { initiator: null });
}

/** Why the caller cannot answer a question, if it cannot. The run service checks the signer again. */
export function refusalToAnswer(caller: Identity, run: Initiated, question: Question): ToubaError | undefined {
  try {
    checkMayAnswer(caller, run, question.kind);
    if (question.kind === "approval") checkSigner(question, caller);
    return undefined;
  } catch (thrown) {
    if (thrown instanceof ToubaError) return thrown;
    throw thrown;
  }
}

/**
 * The scopes in which this person may have an approval remembered. `always` edits the manifest, so it needs `operate`.
 */
export function rememberScopesOf(caller: Identity, { remember }: PendingApproval): RememberScope[] {
  return remember?.scopes.filter((scope) => scope !== "always" || may(caller, "operate")) ?? [];
}

export function checkMayRemember(caller: Identity, scope: RememberScope | undefined): void {
  if (scope === "always") checkMay(caller, "operate");
}

/**
 * An operator may forget any answer. One for a conversation may also be forgotten by whoever gave it or is covered by
 * it.
 */
export function mayForget(caller: Identity, answer: RememberedAnswer): boolean {
  if (may(caller, "operate")) return true;
  return answer.scope === "conversation" && mayAnswer(caller, answer, "approval") &&
    (isOwn(caller, answer) || answer.by === caller.subject_ref);
}

/** Hidden from the run's own caller, who could otherwise read any file in a server's scope by asking to write it. */
export function maySeeFileBefore(caller: Identity, run: Initiated): boolean {
  return may(caller, "read_values") || !isOwn(caller, run);
}

/** A caller sees the questions that it may answer, and those of any run whose values it may read. */
export function maySeeQuestion(caller: Identity, run: Initiated, question: Question): boolean {
  return (mayRead(caller, run) && maySeeOutcome(caller, run)) || refusalToAnswer(caller, run, question) === undefined;
}

/** A report in its usual shape, with the values that the caller may not see left blank. */
export function reportFor(caller: Identity, run: Initiated, report: RunReport): RunReport {
  if (maySeeOutcome(caller, run)) return report;
  const blanked = <Q extends Question>(questions: Q[], blank: Partial<Q>): Q[] =>
    questions.map((question) => maySeeQuestion(caller, run, question) ? question : { ...question, ...blank });
  const { message, help } = rightRequired(["read_values"]);
  // The fields are listed one by one, so that one which is added to reports later stays hidden until it is named here.
  const { schema_version, run_id, status, reason, phase, trace, pending_waits, retryable_calls, untrusted } = report;
  return {
    ...{ schema_version, run_id, status, reason, phase, trace, pending_waits, retryable_calls, untrusted },
    result: null,
    errors: report.errors.map(({ severity, code }) => ({ severity, code, message, help })),
    messages: [],
    pending_interactions: blanked(report.pending_interactions, { prompt: "" }),
    pending_approvals: blanked(report.pending_approvals, { context: null, remember: undefined }),
    unresolved_effects: blanked(report.unresolved_effects, { arguments: null }),
    resolvable_effects: report.resolvable_effects && blanked(report.resolvable_effects, { arguments: null }),
  };
}

/** The part of a caller that a decision records. */
export function signerOf({ subject_ref, roles }: Identity): Signer {
  return subject_ref === undefined ? {} : { subject_ref, roles };
}

function isOwn({ subject_ref }: Identity, { initiator }: Initiated): boolean {
  return subject_ref === initiator;
}

function rightRequired(anyOf: Right[]): ToubaError {
  return new ToubaError("RightRequired", `this needs an identity that may ${anyOf.join(" or ")}`, {
    help: 'use another token, or have the operator add the right to this identity\'s "may"',
  });
}

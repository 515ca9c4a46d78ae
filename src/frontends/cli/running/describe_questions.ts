import { needsNamedSigner, requiredRoles } from "../../../core/authority/rules/approval_policy.ts";
import { describeCause } from "../../../core/authority/rules/decide_call.ts";
import { describeRememberable } from "../../../core/authority/rules/remembering.ts";
import { familyOf } from "../../../core/errors/codes.ts";
import { printable, printableLine } from "../../../core/errors/printable.ts";
import { effectsToResolve, type PendingApproval } from "../../../core/runtime/questions.ts";
import type { RunReport } from "../../../core/runtime/result.ts";
import { DEFAULT_STATE } from "../../../host/setup.ts";

/** What an approver reads: the whole context, with invisible characters escaped. */
export function describeApproval({ approval_ref, context, policy, expires_at, causes = [] }: PendingApproval): string {
  return [
    `approval needed: ${approval_ref}`,
    visibleJson(context),
    ...(Object.keys(policy).length > 0 ? [`  policy: ${printableLine(JSON.stringify(policy))}`] : []),
    ...causes.map((cause) => `  because ${printableLine(describeCause(cause))}`),
    ...(expires_at ? [`  expires at ${expires_at}`] : []),
  ].join("\n");
}

/** What a run waits for, each with the command that continues it. */
export function describeNextSteps(result: RunReport, state: string | undefined): string[] {
  if (state === undefined || result.trace.events[0]?.kind === "failure_detected") return [];
  const where = state === DEFAULT_STATE ? [] : ["--state", shellWord(state)];
  const command = (verb: string, ...words: string[]): string =>
    `  ${["touba runs", verb, result.run_id, ...words, ...where].join(" ")}`;

  const approvals = result.pending_approvals.map((approval) => {
    const roles = requiredRoles(approval.policy).flatMap((role) => ["--role", shellWord(role)]);
    const signer = roles.length > 0 || needsNamedSigner(approval.policy) ? ["--as", "NAME", ...roles] : [];
    const verbs = ["approve", "reject"].map((verb) => command(verb, "--approval", approval.id, ...signer));
    const { remember } = approval;
    const remembering = remember?.scopes.length
      ? [
        `add --remember ${remember.scopes.join(" or ")} to also approve: ${
          printableLine(describeRememberable(remember))
        }`,
      ]
      : [];
    return [describeApproval(approval), "to go on, run one of:", ...verbs, ...remembering].join("\n");
  });
  const questions = result.pending_interactions.map(({ id, prompt }) =>
    [`answer needed: ${printable(prompt)}`, "to go on, run:", command("answer", "TEXT", "--question", id)].join("\n")
  );
  const effects = effectsToResolve(result).map(({ id, tool_ref, effect_id, arguments: args, acted }) => {
    const resolve = (...flags: string[]): string => command("resolve", "--effect", id, ...flags);
    return [
      `${acted ? "took effect, with no usable result" : "outcome unknown"}: ${tool_ref}, effect ${effect_id}`,
      visibleJson(args),
      acted ? "to go on with the right result, run:" : "once you know whether it took effect, run one of:",
      resolve("--applied", "--result-json", "JSON"),
      ...acted ? [] : [resolve("--not-applied"), resolve("--failed")],
    ].join("\n");
  });
  const waits = (result.pending_waits ?? []).map(({ until }) => until).sort().slice(0, 1).map((until) =>
    `waiting until ${until}. A server wakes its own runs; any other goes on once you run:\n${command("resume")}`
  );
  const retries = isWorthRetrying(result) ? [`to make the failed call again, run:\n${command("retry")}`] : [];
  const resumes = result.phase === "resumable" ? [`to go on from here, run:\n${command("resume")}`] : [];
  return [...approvals, ...questions, ...resumes, ...effects, ...waits, ...retries];
}

/** A refused call can be retried too, once its cause is fixed, but suggesting a retry would be poor advice. */
function isWorthRetrying({ retryable_calls, phase, errors: [error] }: RunReport): boolean {
  return retryable_calls !== undefined && phase === "done" && familyOf(error!.code) !== "authority";
}

function visibleJson(value: unknown): string {
  const escape = (hidden: string): string => `\\u{${hidden.codePointAt(0)!.toString(16)}}`;
  const json = printable(JSON.stringify(value, null, 2)).replace(
    /[\p{Default_Ignorable_Code_Point}\u2028\u2029]/gu,
    escape,
  );
  return `  ${json.replaceAll("\n", "\n  ")}`;
}

function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${printableLine(word).replaceAll("'", `'\\''`)}'`;
}

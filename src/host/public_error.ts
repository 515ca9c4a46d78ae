import { type Code, familyOf } from "../core/errors/codes.ts";
import { FILE_CODES } from "../core/errors/codes/files.ts";
import { SERVER_CODES } from "../core/errors/codes/server.ts";
import type { Diagnostic } from "../core/errors/diagnostic.ts";

/**
 * Errors of the program or the request that are still hidden from callers, since they may name a file on the server.
 */
const WITHHELD = new Set<string>([
  ...Object.keys(FILE_CODES).filter((code) => code !== "NestingTooDeep"),
  "JournalUnavailable",
  "UnsupportedJournalVersion",
  "AgentDecisionProviderUnavailable",
]);

/**
 * Errors of authority or of a handler that a caller can do something about. The rest would reveal the server's setup.
 */
const TOLD = new Set<string>([
  ...Object.keys(SERVER_CODES),
  "AnswerNotRememberable",
  "CallerWithdrawn",
  "OwnKeyMissing",
  "CallerRoleRequired",
  "ToolHandlerReportedError",
  "ToolHandlerTimeout",
  "ToolHandlerPayloadTooLarge",
  "ToolPayloadConstraintViolation",
  "MarkNotFound",
  "EffectOutcomeUnknown",
  "EffectAlreadyApplied",
  "EffectResolvedAsFailed",
  "UntrustedDataReachesTool",
  "HumanApprovalRoleRequired",
  "HumanApprovalSignerConflict",
  "SecretValueInUserInteraction",
  "RunTimeBudgetExceeded",
  "StepBudgetExceeded",
  "ToolCallBudgetExceeded",
  "AgentInvocationBudgetExceeded",
  "AgentDecisionProviderBudgetExceeded",
  "AgentStepLimitExceeded",
]);

/** Help texts by error code, which a front end uses in place of advice about the command line. */
export type Advice = Partial<Record<Code, string>>;

/** A fault as a remote caller may see it: always its code, never a path, a line of source or a handler's insides. */
export function publicError({ severity, code, message, help }: Diagnostic, advice: Advice = {}): Diagnostic {
  const isTold = TOLD.has(code) || (["business", "provider"].includes(familyOf(code)) && !WITHHELD.has(code));
  if (isTold) return { severity, code, message, help: advice[code] ?? help };
  return { severity, code, message: "the cause is on the server", help: "its operator finds the details in its log" };
}

/**
 * The help that a model may see. It can fix its own arguments, but other help would tell it how to widen a manifest.
 */
export function callerAdvice({ code, help }: Diagnostic): string | undefined {
  return code === "EntryInputSchemaInvalid" ? help : undefined;
}

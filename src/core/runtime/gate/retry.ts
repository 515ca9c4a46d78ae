/** A retry is another round of the gate: the same effect id, and every check again. */

import type { Binding } from "../../authority/manifest/manifest.ts";
import type { Code } from "../../errors/codes.ts";
import { retryKey, roundKey } from "../journal_keys.ts";
import { sleepUntil } from "../wait.ts";
import type { Round } from "./call.ts";
import type { Failed } from "./outcome.ts";
import { type Contract, contractOf, type FinalVerdict } from "./verdict.ts";

/** The errors that are retried when a binding lists no `codes`. Any other would only happen again. */
const PASSING_FAILURES: Code[] = [
  "ToolHandlerReportedError",
  "ToolHandlerTimeout",
  "ToolHandlerNonZeroExit",
  "ToolHandlerProcessError",
  "ProcessLimitReached",
  "EffectOutcomeUnknown",
  "McpServerUnreachable",
];

/** The delay doubles up to this, or up to the binding's own `delay_ms` if that is more. */
const MAX_BACKOFF_MS = 60_000;

/** Whether the call can be sent again without the risk of repeating a side effect. */
export function mayRepeat(contract: Contract, { effect }: Failed): boolean {
  return contract === "none" || effect === "not_applied" || (effect === "unknown" && contract === "idempotent_write");
}

/**
 * Adds `retry_at` if the call is to be retried. It is recorded, so a replay retries even if the manifest has changed.
 */
export function withRetryTime({ call: { run }, history }: Round, binding: Binding, outcome: Failed): Failed {
  const { retry } = binding;
  if (!retry || history.retries + 1 >= retry.attempts || run.clock.signal.aborted) return outcome;
  const { code, facts } = outcome.failure;
  const isListed = (retry.codes ?? PASSING_FAILURES).some((each) => each === code || each === facts.handler_error_code);
  if (!isListed || !mayRepeat(contractOf(binding), outcome)) return outcome;
  const backoff = Math.min(retry.delay_ms * 2 ** history.retries, Math.max(retry.delay_ms, MAX_BACKOFF_MS));
  const jitter = backoff * Math.random() / 2;
  return { ...outcome, retry_at: run.time.now() + Math.round(backoff + jitter) };
}

/** Whether the binding or an operator has asked for another round after this failure. It waits until that is due. */
export async function goesAgain(round: Round, verdict: FinalVerdict, outcome: Failed): Promise<boolean> {
  const { call: { run, frame: { journal }, site, tool }, history, number, key } = round;
  const { retry_at, failure: { code, facts } } = outcome;
  const isByOperator = retry_at === undefined;
  if (isByOperator && !journal.isRecorded(retryKey(key))) return false;
  if (isByOperator) await journal.once(retryKey(key), () => null);

  history.retries = isByOperator ? 0 : history.retries + 1;
  history.mayHaveHadEffect ||= verdict.kind === "write" && outcome.effect === "unknown";
  run.trace.emit("tool_call_retried", site, {
    tool_ref: tool.ref,
    by: isByOperator ? "operator" : "binding",
    runtime_error_code: code,
    handler_error_code: facts.handler_error_code ?? null,
  }, number);
  if (!isByOperator && !journal.isRecorded(roundKey(site.key, number + 1))) await sleepUntil(run, retry_at);
  return true;
}

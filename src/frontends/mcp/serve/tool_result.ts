import type { Diagnostic } from "../../../core/errors/diagnostic.ts";
import { hasEnded } from "../../../core/runtime/phase.ts";
import type { RunReport } from "../../../core/runtime/result.ts";
import { callerAdvice, publicError } from "../../../host/public_error.ts";
import { type Identity, isRemote } from "../../../host/rights.ts";
import { type Json, objectOf } from "../../../platform/mcp/protocol.ts";
import { causesOf } from "./elicitations.ts";
import type { Offer } from "./offers.ts";

/** A run's state as a tool result. Only a success has structured content, because clients validate it. */
export function toolResult(report: RunReport, { signature }: Offer, identity: Identity, comment?: string): Json {
  const { run_id, status, reason, errors: [error], messages } = report;
  const _meta = { "touba/run_id": run_id };
  if (!hasEnded(report)) return { isError: true, content: [text(stillWaiting(report))], _meta: pendingMeta(report) };
  const shown = messages.map((message) => ({ ...text(message.text), annotations: { audience: ["user"] } }));
  if (status !== "success") {
    const said = comment ? `. The reason given was: ${comment}` : "";
    const why = error ? explain(error, identity) : `${reason}: run ${run_id} was ${status}${said}`;
    return { isError: true, content: [text(why), ...shown], _meta };
  }
  if (!signature) return report.result as Json;
  const data = signature.encodeResult(report.result);
  // Some clients read only the structured content, so the messages go there too, unless an output schema forbids it.
  const hasRoom = messages.length > 0 && signature.outputSchema === undefined;
  const structuredContent = hasRoom ? { ...data, messages: messages.map((message) => message.text) } : data;
  return { content: [text(JSON.stringify(structuredContent)), ...shown], structuredContent, _meta };
}

/** Lets a framework pause for the approval, where it would otherwise show its model an error to retry. */
export function pendingMeta({ run_id, pending_approvals: [approval] }: RunReport): Json {
  return { "touba/run_id": run_id, "touba/pending": { run_id, approval_id: approval?.id ?? null } };
}

export function stillWaiting({ run_id, status, reason, pending_approvals }: RunReport): string {
  const causes = pending_approvals.map(causesOf).join("");
  return `${reason ?? status}: run ${run_id} has not ended${causes}. Repeat this call later to get its result.`;
}

/** Marks a result as that of an earlier call that ended at `at`, for both the model and the application. */
export function asReplay(result: Json, at: string): Json {
  const note = `Touba: this is the result of an identical call that ended at ${at}. The call was not made again.`;
  return {
    ...result,
    content: [...result.content as Json[] | undefined ?? [], text(note)],
    _meta: { ...objectOf(result._meta), "touba/replayed": at },
  };
}

/** For the repeat of a call whose outcome is unknown. */
export function outcomeUnknown({ run_id }: RunReport): Json {
  const why = `EffectOutcomeUnknown: this call was sent before, and may have taken effect, so it is not sent again. ` +
    `An operator finds out what it did, and settles it with: touba runs resolve ${run_id} --applied or --not-applied`;
  return { isError: true, content: [text(why)], _meta: { "touba/run_id": run_id } };
}

/** For a call that was refused before it became a run. */
export function refusal(error: Diagnostic, identity: Identity): Json {
  return { isError: true, content: [text(explain(error, identity))] };
}

export function explain(error: Diagnostic, identity: Identity): string {
  const advice = callerAdvice(error);
  const { code, message } = isRemote(identity) ? publicError(error) : error;
  return `${code}: ${message}${advice ? ` (${advice})` : ""}`;
}

function text(text: string): Json {
  return { type: "text", text };
}

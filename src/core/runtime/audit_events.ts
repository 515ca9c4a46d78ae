/** The kinds of audit events, and how they are derived from a run's trace. */

import type { Ref } from "../air/model.ts";
import type { RememberScope } from "../authority/rules/remembering.ts";
import { isPause } from "./halt.ts";
import { parseRoundKey, siteKeyOf } from "./journal_keys.ts";
import type { TraceEvent } from "./trace.ts";

/**
 * The outcome of a call. `refused` means that a rule or a person stopped it, `failed` that its handler failed, and
 * `unfinished` that it has no outcome yet.
 */
export type CallVerdict = "allowed" | "refused" | "failed" | "waiting" | "unfinished";

export type AuditKind =
  | `call_${"started" | "sent" | "retried" | "completed" | "refused" | "failed" | "cancelled"}`
  | `approval_${"requested" | "decided" | "remembered" | "forgotten"}`
  | `run_${"cancelled" | "retried" | "failed" | "stuck"}`
  | `mark_${"set" | "cleared"}`
  | `policy_${"applied" | "held" | "accepted" | "refused"}`
  | `key_${"set" | "removed"}`
  | "sign_in_failed"
  | `host_${"refused" | "reached"}`
  | "question_answered"
  | "effect_resolved";

/** Who did something from outside a run, and through which front end. */
export interface Actor {
  by?: string;
  via?: "cli" | "console" | "api" | "mcp" | "library" | "signal";
}

/** One entry of the audit log. It holds names, codes and times, and never a business value or a secret. */
export interface AuditEvent extends Actor {
  time: string;
  kind: AuditKind;
  /** The path of the call or the approval within its run. All the events of one call have the same path. */
  step?: string;
  tool?: Ref;
  /** The call's verdict as of this event. `touba audit` therefore needs only the last event of each call. */
  verdict?: CallVerdict;
  code?: string;
  approver?: string;
  started_at?: string;
  duration_ms?: number;
  /** The host that was refused, or that a client reached, unless its name held a secret. */
  host?: string;
  /** `approved`, `rejected` or `expired`; or for an effect, `applied`, `not_applied` or `failed`. */
  decision?: string;
  /** The file whose policy changed, or the personal key or login concerned. `process` is what read that file. */
  subject?: string;
  process?: string;
  /** A change of policy, as a digest and in words. */
  digest?: string;
  /** For an answer that is remembered `always`: the manifest's digest before the answer was written into it. */
  previous_digest?: string;
  scope?: RememberScope;
  changes?: readonly string[];
}

/** What the audit already holds of a run's calls. */
export interface EarlierEvents {
  lastOf(step: string): AuditEvent | undefined;
  /** The last event of each call that is `waiting` or `unfinished`. */
  open(): AuditEvent[];
}

/** These events only say that a call is under way, so each is dropped if the call's next event is in the same batch. */
const PROVISIONAL: AuditKind[] = ["call_started", "call_sent"];

/** Tells a call that somebody approved without a name from one that nobody was asked about. */
const UNNAMED_APPROVER = "(unnamed)";

/** Returns the audit events for a new part of a run's trace. */
export function auditEventsOf(trace: TraceEvent[], earlier: EarlierEvents): AuditEvent[] {
  const events = new Set<AuditEvent>();
  const latest = new Map<string, AuditEvent>();
  function add(event: AuditEvent | undefined): void {
    if (!event) return;
    events.add(event);
    if (event.step === undefined) return;
    const previous = latest.get(event.step);
    if (previous && PROVISIONAL.includes(previous.kind)) events.delete(previous);
    latest.set(event.step, event);
  }

  for (const event of trace) {
    if (event.kind !== "run_completed") {
      const step = stepOf(siteKeyOf(event));
      add(eventFor(event, step, () => latest.get(step) ?? earlier.lastOf(step)));
    } else if (event.payload.status !== "success" && !isPause(String(event.payload.reason))) {
      const calls = [...earlier.open().filter(({ step }) => !latest.has(step!)), ...latest.values()];
      for (const call of calls) add(cutShort(call, event));
    }
  }
  return [...events];
}

/** Returns the path of a call. An approval's key also has a round number, which is removed. */
export function stepOf(key: string): string {
  return parseRoundKey(key)?.call ?? key;
}

/** `asked` is the last event of the call or the approval that was decided. */
export function decisionEvent(asked: Partial<AuditEvent>, time: string, decision: string, actor: Actor): AuditEvent {
  const standing = decision === "approved"
    ? { verdict: "unfinished" as const }
    : { verdict: "refused" as const, code: `human_approval_${decision}` };
  return {
    ...after(asked, time, "approval_decided"),
    ...asked.tool && standing,
    decision,
    approver: actor.by ?? (decision === "approved" ? UNNAMED_APPROVER : undefined),
    ...actor,
  };
}

function eventFor(event: TraceEvent, step: string, last: () => AuditEvent | undefined): AuditEvent | undefined {
  const { payload, observed_at: time } = event;
  const target = String(payload.target_ref);
  const ofCall = (kind: AuditKind, rest: Partial<AuditEvent>, call = last()): AuditEvent | undefined =>
    call?.tool === undefined ? undefined : { ...after(call, time, kind), ...rest };

  switch (event.kind) {
    case "call_started":
      return target.startsWith("tool:")
        ? { time, kind: "call_started", step, tool: target, verdict: "unfinished", started_at: time }
        : undefined;
    case "tool_binding_authorized":
      return ofCall("call_sent", { verdict: "unfinished" });
    case "tool_call_retried":
      return ofCall("call_retried", { verdict: "unfinished", code: String(payload.runtime_error_code) });
    case "call_completed":
      return target.startsWith("tool:")
        ? ofCall("call_completed", { verdict: "allowed", duration_ms: Number(payload.duration_ms) })
        : undefined;
    case "failure_detected": {
      const call = last();
      if (!call) return undefined;
      const wasSent = call.kind === "call_sent" || call.kind === "call_failed";
      const verdict = !wasSent || payload.failure_family === "authority" ? "refused" : "failed";
      const duration_ms = Date.parse(time) - Date.parse(call.started_at!);
      return ofCall(`call_${verdict}`, { verdict, code: String(payload.runtime_error_code), duration_ms }, call);
    }
    case "human_approval_requested":
      return ofCall("approval_requested", { verdict: "waiting" }) ?? { time, kind: "approval_requested", step };
    case "human_approval_decided": {
      const asked = last() ?? { step };
      // A decision given from outside the run was already logged at that time, which may be long before the resume.
      if ("decision" in asked && asked.decision !== undefined) return undefined;
      return decisionEvent(asked, time, String(payload.decision), { by: payload.subject_ref as string | undefined });
    }
    case "network_access_refused": {
      const [tool, code, host] = [String(payload.tool_ref), String(payload.reason), payload.host as string | null];
      return { time, kind: "host_refused", tool, verdict: "refused", code, host: host ?? undefined };
    }
    case "agent_capability_refused":
      return target.startsWith("tool:")
        ? { time, kind: "call_refused", tool: target, verdict: "refused", code: "AgentCapabilityNotAllowed" }
        : undefined;
    default:
      return undefined;
  }
}

/** The closing event for a call that is still open when its run ends. If it was sent, it may have taken effect. */
function cutShort(call: AuditEvent, { observed_at, payload }: TraceEvent): AuditEvent | undefined {
  if (call.verdict !== "waiting" && call.verdict !== "unfinished") return undefined;
  const code = String(payload.reason);
  if (call.kind === "call_sent" && payload.status === "failure") {
    return { ...after(call, observed_at, "call_failed"), verdict: "failed", code };
  }
  const mayHaveRun = call.kind === "call_sent" || call.kind === "call_cancelled";
  return { ...after(call, observed_at, "call_cancelled"), verdict: mayHaveRun ? "unfinished" : "refused", code };
}

/** Starts a call's next event, copying the fields that do not change from its last one. */
function after({ step, tool, started_at, approver }: Partial<AuditEvent>, time: string, kind: AuditKind): AuditEvent {
  return { time, kind, step, tool, started_at, approver };
}

import type { Value } from "../air/model.ts";
import type { Source } from "../authority/trust/labels.ts";
import type { Diagnostic } from "../errors/diagnostic.ts";
import type { ToubaError } from "../errors/touba_error.ts";
import { isSpentBudget } from "./budget.ts";
import type { Phase } from "./phase.ts";
import type { ReportedError } from "./ports/handlers.ts";
import type { OpenQuestions } from "./questions.ts";
import { type Site, type Trace, TRACE_VERSION, type TraceEvent, TraceLog } from "./trace.ts";

const RESULT_VERSION = "touba-run-result-v1";

export interface ShownMessage {
  interaction_ref: string;
  text: string;
}

/** How a run ended, or where it waits. */
export interface RunResult extends OpenQuestions {
  schema_version: typeof RESULT_VERSION;
  run_id: string;
  status: "success" | "failure" | "stopped" | "cancelled";
  /** `completed`, an error's code, or why the run stopped or was cancelled. */
  reason: string;
  phase: Phase;
  result: Value;
  /** Why a run failed, with the next step. The first has the code in `reason`. */
  errors: Diagnostic[];
  /** The whole error of the MCP server whose tool was the run's entry, unless it held a secret. */
  reported?: ReportedError;
  messages: ShownMessage[];
  /** The failed calls that a retry would make again, by their journal keys. Absent when there are none. */
  retryable_calls?: string[];
  /** The untrusted data that the result, its error or its messages disclose. Absent when there is none. */
  untrusted?: Source[];
  trace: Trace;
}

/** A `RunResult`, or its shape for a run whose attempt has not ended. */
export interface RunReport extends Omit<RunResult, "status" | "reason"> {
  /** A run is `interrupted` when the process that was running it is gone. */
  status: RunResult["status"] | "queued" | "running" | "interrupted";
  reason: string | null;
}

/** A refusal before a run could start, in the shape of any other result. */
export function refusedResult(error: ToubaError, run: Partial<Trace["run"]> = {}): RunResult {
  const { run_id = crypto.randomUUID(), air_digest = null, module_ref = null, entry_ref = null } = run;
  const log = new TraceLog();
  traceFailure(log, undefined, error);
  log.emit("run_completed", undefined, { status: "failure", reason: error.code });
  const blank = blankResult({ run_id, air_digest, module_ref, entry_ref }, log.events);
  return { ...blank, reason: error.code, errors: error.diagnostics };
}

/** An empty failure for callers to fill in. Starting from it gives every result the same order of keys. */
export function blankResult(run: Trace["run"], events: TraceEvent[]): RunResult {
  return {
    schema_version: RESULT_VERSION,
    run_id: run.run_id,
    status: "failure",
    reason: "InternalError",
    phase: "done",
    result: null,
    errors: [],
    messages: [],
    pending_interactions: [],
    pending_approvals: [],
    unresolved_effects: [],
    trace: { trace_protocol_version: TRACE_VERSION, run, events },
  };
}

const traced = new WeakSet<ToubaError>();

/** Traces a failure where it is first seen, and not again as it passes each caller. */
export function traceFailure(log: TraceLog, site: Site | undefined, error: ToubaError): void {
  if (traced.has(error)) return;
  traced.add(error);
  const { code, family, facts } = error;
  if (isSpentBudget(error)) log.emit("budget_limit_exceeded", site, facts, code);
  if (code.startsWith("Secret") && "reason" in facts) log.emit("secret_handle_refused", site, facts, code);
  const payload = { runtime_error_code: code, failure_family: family, handler_error_code: null, ...facts };
  log.emit("failure_detected", site, payload, code);
}

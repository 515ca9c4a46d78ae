import type { Ref } from "../../core/air/model.ts";
import type { Diagnostic } from "../../core/errors/diagnostic.ts";
import type { RunReport, RunResult } from "../../core/runtime/result.ts";
import type { RunSpec } from "../../core/runtime/run.ts";

export interface RunSummary extends Pick<RunReport, "run_id" | "status" | "reason" | "phase"> {
  /** Grows with each run, and orders them. */
  id: number;
  entry_ref: Ref;
  air_digest: string;
  initiator: string | null;
  /** The name of the server that started it, if one did. */
  service: string | null;
  trigger_ref: Ref | null;
  created_at: string;
  updated_at: string;
  /** When a waiting run's next deadline or `wait` is due. */
  wake_at: string | null;
  /** Why a server found that it cannot continue the run. */
  stuck: Diagnostic | null;
}

export interface StoredRun extends RunSummary {
  /** The files that the run started with. */
  setup: Record<string, unknown>;
  /** `null` if it held a secret, which no journal may. */
  spec: RunSpec | null;
  elapsed_ms: number;
  /** The time that its trigger allows it. */
  timeout_ms: number | null;
  /** The last attempt's result, with no events in its trace. `null` while an attempt is under way. */
  ending: RunResult | null;
  /** Whether an approved lock covered the program when the run started. */
  is_approved: boolean;
  /** Set once someone has cancelled the run, which may be before it has stopped. */
  is_cancelled: boolean;
  /** The owner id of the process that serves the run's caller, if only such a process may execute it. */
  served_by: string | null;
}

/** A run as it is first stored. */
export interface NewRun
  extends
    Pick<StoredRun, "run_id" | "entry_ref" | "air_digest" | "setup" | "spec">,
    Partial<Pick<StoredRun, "initiator" | "is_approved" | "served_by" | "service" | "trigger_ref" | "timeout_ms">> {}

/** Which of a journal's runs a server is responsible for. */
export interface RunScope {
  /** The program's module and the project's profile. Unlike a digest, this survives an edit of the program. */
  service: string;
  /**
   * The entries that the program has and the server does not offer. One that only an older program had stays in scope.
   */
  excluded?: Ref[];
}

/** A condition in SQL, with the values of its parameters. */
export type SqlCondition = [sql: string, ...values: (string | number)[]];

export function inScope({ service, excluded = [] }: RunScope): SqlCondition {
  return ["service = ? AND entry_ref NOT IN (SELECT value FROM json_each(?))", service, JSON.stringify(excluded)];
}

/** Matches a column that contains `text`, ignoring ASCII case. */
export function contains(column: string, text: string | undefined): SqlCondition | undefined {
  return text === undefined ? undefined : [`instr(lower(${column}), lower(?))`, text];
}

/** All the conditions that are given. */
export function allOf(...conditions: (SqlCondition | undefined | false)[]): SqlCondition {
  const given = conditions.filter((condition) => Array.isArray(condition));
  return [given.map(([sql]) => `(${sql})`).join(" AND ") || "1", ...given.flatMap(([, ...values]) => values)];
}

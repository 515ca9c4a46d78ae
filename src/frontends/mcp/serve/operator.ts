import type { Callable } from "../../../core/air/model.ts";
import type { Diagnostic } from "../../../core/errors/diagnostic.ts";
import type { RunReport } from "../../../core/runtime/result.ts";
import type { Budgets } from "../../../host/run_spec.ts";

/** Reports to the operator, which the client never sees. */
export interface Operator {
  onRun(report: RunReport): void;
  report(diagnostics: Diagnostic[]): void;
  note(line: string): void;
}

/** What the operator chose when starting a gateway. */
export interface GatewayOptions {
  /** The program's own callables that are offered. */
  entries: Callable[];
  /** Which of the manifest's servers are offered. If none is named, all are. */
  servers?: string[];
  budgets: Budgets;
  approvalWaitMs?: number;
  startUntrusted?: boolean;
  /** The address at which a person finds a run in the console. */
  consoleLink?(runId: string): string | Promise<string>;
  operator: Operator;
}

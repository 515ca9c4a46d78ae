/** The messages between a workflow test and `touba test driver`, as lines of JSON on the driver's stdin and stdout. */

import type { Decision, DecisionRequest, HandlerRequest, HandlerResponse, Parameter } from "../wire.ts";

export const DRIVER_PROTOCOL = "touba-test-driver-v1";

/** Holds a `DriverCommand` as JSON. Without it, `touba` is looked up on the PATH. */
export const COMMAND_VARIABLE = "TOUBA_TEST_COMMAND";

export interface DriverCommand {
  argv: string[];
  /** Touba's own `DENO_DIR`, where a test's process has been given another. */
  denoDir?: string;
}

export interface WorkflowStart {
  protocol: typeof DRIVER_PROTOCOL;
  project?: string;
  program?: string;
  manifest?: string;
  entry?: string;
  inputs?: Record<string, unknown>;
  initiator?: string;
  now: number;
  secrets: Record<string, string>;
  /** The names or refs of the tools that have a fake. */
  fakes: string[];
  /** The provider's own options, such as `recovery`, if there is a provider. */
  model?: object;
}

export type WorkflowStep =
  | { kind: "decide"; id?: string; decision: "approved" | "rejected"; by?: string; roles?: string[]; comment?: string }
  | { kind: "answer"; id?: string; text: string }
  | {
    kind: "resolve";
    id?: string;
    resolution: { outcome: "applied"; result: unknown } | { outcome: "not_applied" | "failed" };
  }
  | { kind: "advance"; ms: number }
  | { kind: "retry" };

/** The part of a run's result that a test reads. */
export interface WorkflowState {
  status: "success" | "failure" | "stopped" | "cancelled";
  phase: string;
  reason: string;
  result: unknown;
  errors: { code: string; message: string; help?: string }[];
  messages: { text: string }[];
  pending_approvals: { id: string; approval_ref: string; context: unknown; expires_at: string | null }[];
  pending_interactions: { id: string; prompt: string }[];
  trace: { events: { kind: string; payload: Record<string, unknown> }[] };
  now: number;
}

/** A call that the gate has let through. `fake` is absent when the test gave none for the tool. */
export interface FakeCall {
  fake?: string;
  name: string;
  takes: Parameter[];
  request: HandlerRequest;
  secrets: Record<string, string>;
}

export type DriverMethods = {
  start(workflow: number, start: WorkflowStart): Promise<WorkflowState>;
  step(workflow: number, step: WorkflowStep): Promise<WorkflowState>;
};

export type TestMethods = {
  call(workflow: number, call: FakeCall): Promise<HandlerResponse>;
  decide(workflow: number, request: DecisionRequest): Promise<Decision>;
};

/** The messages that pass between Touba and a handler or a decision provider. */

export const HANDLER_PROTOCOL = "touba-tool-handler-v1";
export const DECISION_PROTOCOL = "touba-agent-decision-v1";

export interface Parameter {
  name: string;
  type_ref: string;
}

export interface ExecutionContext {
  run_id: string;
  caller_ref: string | null;
  agent_ref: string | null;
  agent_invocation_id: string | null;
}

export interface HandlerLimits {
  timeout_ms: number;
  max_payload_bytes: number;
}

/** Names one external write. `effect_id` is the same on every attempt, so it serves as an idempotency key. */
export interface Effect {
  effect_id: string;
  attempt_index: number;
  request_digest: string;
}

/** What a handler knows of its effect. `receipt_ref` is the other system's name for it, such as a payment id. */
export interface EffectReceipt {
  effect_id: string;
  request_digest: string;
  outcome: "applied" | "not_applied" | "unknown";
  receipt_ref?: string;
}

export interface HandlerRequest {
  protocol: typeof HANDLER_PROTOCOL;
  operation: "invoke";
  tool_ref: string;
  call_id: string;
  execution_context: ExecutionContext;
  arguments: Record<string, unknown>;
  grants: string[];
  secret_handles: string[];
  memory_accesses: { memory_ref: string; access: "read" | "write" }[];
  limits: HandlerLimits;
  effect?: Effect;
}

export type HandlerResponse =
  & { effect_receipt?: EffectReceipt }
  & ({ ok: true; value: unknown } | { ok: false; error: { code: string; message: string } });

export interface Signature {
  inputs: Parameter[];
  output: string | null;
}

/** Something that an agent may call. */
export interface AgentCapability {
  target_ref: string;
  kind: string;
  name: string;
  description: string;
  signature: Signature;
  /** JSON Schema of the arguments. */
  input_schema: Record<string, unknown>;
}

/** One earlier step of an agent. */
export interface Observation {
  step_index: number;
  /**
   * What was called, as the provider named it. For a step that called nothing, the agent's ref after `approval:` (a
   * review), `result:` (a result that was refused) or `reply:` (an unusable reply).
   */
  target_ref: string;
  arguments: Record<string, unknown>;
  value: unknown;
  /** Under recovery, why the step gave no value. */
  error?: { code: string; message: string };
  /** The `state` of the step's decision. */
  state?: unknown;
}

export interface DecisionRequest {
  protocol: typeof DECISION_PROTOCOL;
  /** In `finalization` the agent's steps are spent, and it may call nothing more. */
  mode: "capabilities" | "finalization";
  run_id: string;
  agent_ref: string;
  agent_name: string;
  responsibility: string;
  /** `output_schema` is the JSON Schema of the agent's result, when it declares one. */
  agent_signature: Signature & { output_schema: Record<string, unknown> | null };
  inputs: Record<string, unknown>;
  step_index: number;
  capability_refs: string[];
  capabilities: AgentCapability[];
  observations: Observation[];
  /** Set when the provider has `recovery`. */
  recovery?: true;
  /** Set when the agent may not ask for a review. */
  human_review?: false;
}

export interface TokenUsage {
  input_tokens: number;
  output_tokens: number;
  /** Set when the service seems to have dropped part of what it was sent. */
  context_cut?: boolean;
}

export type Decision =
  & {
    reason?: string;
    source?: string;
    usage?: TokenUsage;
    /** Any JSON that the provider needs at later steps, such as a signature that its service wants back. */
    state?: unknown;
  }
  & (
    | { target_ref: string; arguments: Record<string, unknown> }
    | { action: "answer_directly"; result: unknown }
    | { action: "request_human_review"; review_prompt: string }
    | { action: "cannot_complete"; reason: string }
    | { action: "unusable_reply"; reason: string }
  );

export interface DecisionContext {
  signal: AbortSignal;
  /** The values of the manifest's `provider_secrets`, by handle. */
  secrets: Record<string, string>;
}

export interface DecisionProvider {
  (request: DecisionRequest, context: DecisionContext): Decision | Promise<Decision>;
  /** Whether a mistake, or a failure with no effect, comes back as an observation instead of failing the agent. */
  recovery?: boolean;
  /** Whether a request has each Optional as its value or `null`, in values and in schemas. */
  plainJson?: boolean;
}

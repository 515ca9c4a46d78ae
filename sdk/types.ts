import type { ToolResult } from "./tool_result.ts";
import type { Effect, EffectReceipt, ExecutionContext, HandlerLimits, Parameter } from "./wire.ts";

/** What a handler knows of one call, beyond its request. */
export interface ToolContext {
  /** The values of the secrets that the tool declares, by handle. */
  env: Record<string, string>;
  /** Every argument, by name. */
  arguments: Record<string, unknown>;
  grants: string[];
  secretHandles: string[];
  limits: HandlerLimits;
  executionContext: ExecutionContext;
  /** Present when the binding's effect contract is `external_write`. */
  effect: Effect | undefined;
  /** States what became of `effect`. Return it with `createToolResult`, or throw it in a `ToubaHandlerError`. */
  createEffectReceipt(receipt: Pick<EffectReceipt, "outcome" | "receipt_ref">): EffectReceipt;
  /** Aborts when the call times out or is cancelled, a moment before the process is killed. */
  readonly signal: AbortSignal;
}

/** A tool's handler, and what it expects of the calls that reach it. */
export interface ToolDefinition<Request = unknown, Result = unknown> {
  /** Such as `tool:examples.search/SearchDatasets`. */
  toolRef: string;
  inputSignature: readonly Parameter[];
  outputType?: string | null;
  requiredGrants?: readonly string[];
  requiredSecretHandles?: readonly string[];
  /** `request` is the bare value when the signature has one entry, and otherwise the arguments by name. */
  run(call: { request: Request; context: ToolContext }): Returned<Result> | Promise<Returned<Result>>;
}

type Returned<Result> = Result | ToolResult<Result>;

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

/** What a handler expects of its tool. `touba prepare` generates one for each tool. */
export interface ToolSignature<Request = unknown, Result = unknown> {
  /** Such as `tool:examples.search/SearchDatasets`. */
  toolRef: string;
  inputSignature: readonly Parameter[];
  outputType?: string | null;
  requiredGrants?: readonly string[];
  requiredSecretHandles?: readonly string[];
  /** Never set: it carries the two types for the checker. */
  types?: { request: Request; result: Result };
}

/** A tool's handler, and what it expects of the calls that reach it. */
export interface ToolDefinition<Request = unknown, Result = unknown> extends Omit<ToolSignature, "types"> {
  /** `request` is the bare value when the signature has one entry, and otherwise the arguments by name. */
  run(call: { request: Request; context: ToolContext }): Returned<Result> | Promise<Returned<Result>>;
}

/** The type of the function that implements a tool with this signature. */
export type Run<Signature extends ToolSignature> = Signature extends ToolSignature<infer Request, infer Result>
  ? (call: { request: Request; context: ToolContext }) => Returned<Plain<Result>> | Promise<Returned<Plain<Result>>>
  : never;

type Returned<Result> = Result | ToolResult<Result>;

/** An Optional as a handler receives it. */
export type Optional<Value> = { present: false } | { present: true; value: Value };

/** Any JSON value. */
export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

/**
 * A value as a handler may return it, where an Optional is also `null` or the bare value. Its key is still required,
 * so that the checker sees a field that was renamed.
 */
export type Plain<Value> = Json extends Value ? Value : EachPlain<Value>;

type EachPlain<Value> = Value extends { present: true; value: infer Inner } ? Value | Plain<Inner> | null | undefined
  : Value extends object ? { [Key in keyof Value]: Plain<Value[Key]> }
  : Value;

/**
 * AIR: a compiled program, as it is stored and as the runtime reads it.
 *
 * It is self-contained: imports are resolved, and constants and field defaults are written where they are used. Long
 * sequences (`a + b + c`, `else if`, `a.b.c`) are flat lists, so that only real nesting is deep. Whatever a user names
 * sits in a list and not under a key, so no name is special. An optional key is left out unless the source uses it,
 * since a lock hashes these bytes and a new feature must not change those of an older program.
 */

import type { FailureFamily } from "../errors/family.ts";
import type { Builtin } from "./builtins.ts";

export const AIR_VERSION = "touba-air-v1";

export const CAPABILITIES = [
  "network",
  "filesystem_read",
  "filesystem_write",
  "process",
  "external_api",
  "secret_read",
  "human_approval",
  "memory_read",
  "memory_write",
] as const;
export type Capability = (typeof CAPABILITIES)[number];

export const RUN_LIMITS = [
  "max_run_ms",
  "max_steps",
  "max_tool_calls",
  "max_agent_invocations",
  "max_provider_calls",
  "max_tokens",
] as const;
export type RunLimits = { [Limit in (typeof RUN_LIMITS)[number]]?: number };

export const DISTINCT_FROM = ["initiator", "previous", "initiator_and_previous"] as const;
export const HTTP_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"] as const;

/** `<kind>:<module>/<Name>`. An enum's kind is `type`. */
export type Ref = string;

/** `builtin:Text`, `list:` or `optional:` before another type, or the ref of a record or an enum. */
export type TypeRef = string;

/** What a program computes with. Dates and enum members are strings, and `null` is "gave nothing" or a Json. */
export type Value = null | string | number | boolean | Value[] | Fields;
export interface Fields {
  [name: string]: Value;
}

export interface Air {
  air_version: typeof AIR_VERSION;
  module_ref: Ref;
  limits: RunLimits;
  /** Those of the compiled module in source order, then those of the modules it imports. */
  declarations: Declaration[];
}

export interface Node {
  /** `a/b.tb:LINE:COLUMN`. The file is derived from the module's name, so it is the same on every machine. */
  at: string;
}

export type Declaration = RecordType | EnumType | Memory | Callable | Trigger;
export type Callable = Tool | Routine | Agent;

interface Declared extends Node {
  ref: Ref;
}

export interface RecordType extends Declared {
  kind: "record";
  fields: Field[];
}

export interface Field extends Node {
  name: string;
  type_ref: TypeRef;
  constraints: FieldConstraints;
}

/** Bounds are inclusive. A length counts code points or items. */
export interface FieldConstraints {
  format?: "digits";
  min_length?: number;
  max_length?: number;
  min?: number;
  max?: number;
}

export interface EnumType extends Declared {
  kind: "enum";
  members: string[];
}

export interface Memory extends Declared {
  kind: "memory";
}

export interface Parameter {
  name: string;
  type_ref: TypeRef;
}

export interface MemoryAccess {
  memory_ref: Ref;
  access: "read" | "write";
}

export interface ApprovalPolicy {
  role?: string;
  exclude_signers?: string[];
  timeout_ms?: number;
  distinct_from?: (typeof DISTINCT_FROM)[number];
}

interface Signed extends Declared {
  description: string | null;
  takes: Parameter[];
  gives: TypeRef | null;
  /** For a tool, what it touches; for the others, what the tools that they call may touch. */
  memories: MemoryAccess[];
}

export interface Tool extends Signed {
  kind: "tool";
  requires: Capability[];
  secrets: string[];
  /** When set, every call waits for approval of its exact arguments. */
  approval: ApprovalPolicy | null;
}

/** A declaration with a body. Only a skill has failure rules, and a function has no memories. */
export interface Routine extends Signed {
  kind: "function" | "skill" | "strategy";
  uses: Ref[];
  body: Statement[];
  on_failure: FailureRule[];
}

export interface FailureRule extends Node {
  family: FailureFamily;
  /** `null` is `stop`. */
  fallback_ref: Ref | null;
}

export interface Agent extends Signed {
  kind: "agent";
  responsibility: string;
  uses: Ref[];
  /** May name callers in modules that are not part of this AIR. */
  callable_by: Ref[];
  fixed_arguments?: FixedArguments[];
  /** Set when its model may not ask a person for a review. */
  human_review?: false;
}

/** Arguments that are computed from an agent's inputs. Its model neither sees nor sends them. */
export interface FixedArguments {
  target_ref: Ref;
  arguments: NamedExpression[];
}

export interface Trigger extends Declared {
  kind: "trigger";
  on: { kind: "schedule"; schedule: string } | { kind: "request"; method: (typeof HTTP_METHODS)[number]; path: string };
  target_ref: Ref;
  arguments: ({ name: string; value: Value } | { name: string; payload_path: string[] })[];
  limits: { max_runs_per_day: number; timeout_ms: number };
}

export interface NamedExpression {
  name: string;
  value: Expression;
}

export type Statement =
  | Bind
  | Call
  | Parallel
  | Give
  | Stop
  | Fail
  | If
  | Match
  | For
  | While
  | Next
  | Wait
  | Now
  | Show
  | Ask
  | Approval;

export interface Bind extends Node {
  kind: "bind";
  name: string;
  type_ref: TypeRef;
  value: Expression;
}

export interface Call extends Node {
  kind: "call";
  target_ref: Ref;
  /** `null` in a bare call, which takes the caller's values of the same names. */
  arguments: NamedExpression[] | null;
  into: string | null;
  on_failure?: Catch[];
}

export interface Parallel extends Node {
  kind: "parallel";
  target_ref: Ref;
  variable: string;
  collection: Expression;
  arguments: NamedExpression[];
  max_concurrency: number;
  max_items: number;
  into: string | null;
  on_failure?: Catch[];
}

/** A call's `on failure` block. If the call has an `into`, a block that runs to its end has bound that name. */
export interface Catch extends Node {
  family: FailureFamily;
  failure_as: string | null;
  body: Statement[];
}

export interface Give extends Node {
  kind: "give";
  value: Expression | null;
}

export interface Stop extends Node {
  kind: "stop";
}

export const FAILURE_CODE = /^[\w.:-]{1,128}$/;

export interface Fail extends Node {
  kind: "fail";
  code: string;
  message: Expression;
}

export interface If extends Node {
  kind: "if";
  /** With `present_as`, the condition is an Optional and the body sees its value under that name. */
  branches: { condition: Expression; present_as: string | null; body: Statement[] }[];
  otherwise: Statement[];
}

export interface Match extends Node {
  kind: "match";
  subject: Expression;
  cases: { member: string; body: Statement[] }[];
}

export interface For extends Node {
  kind: "for";
  variable: string;
  collection: Expression;
  carries?: Carry[];
  body: Statement[];
}

export interface While extends Node {
  kind: "while";
  condition: Expression;
  carries?: Carry[];
  body: Statement[];
}

/**
 * A value that a loop passes from one iteration to the next, and then to the code after it. `value` is its initial
 * value.
 */
export interface Carry extends NamedExpression {
  type_ref: TypeRef;
}

/** Ends an iteration of the nearest loop. The carried values that it does not name stay as they are. */
export interface Next extends Node {
  kind: "next";
  values: NamedExpression[];
}

export interface Wait extends Node {
  kind: "wait";
  ms: Expression;
}

export interface Now extends Node {
  kind: "now";
  into: string;
}

export interface Show extends Node {
  kind: "show";
  /** `interaction:graph:OWNER:node:graph:OWNER:N`, where N counts the owner's statements from 1. */
  ref: string;
  message: Expression;
}

export interface Ask extends Node {
  kind: "ask";
  ref: string;
  prompt: Expression;
  into: string;
}

export interface Approval extends Node {
  kind: "approval";
  mode: "approve" | "review";
  /** `approval:graph:OWNER:node:graph:OWNER:N`. */
  ref: string;
  context: Expression;
  policy: ApprovalPolicy;
  /** The `exclude_signers` that the run computes: a Text or a list of them. Absent when they are literals. */
  excluded?: Expression;
  into: string;
  on_rejected: Statement[] | null;
  on_expired: Statement[] | null;
}

export const BINARY_OPERATORS = [
  "or",
  "and",
  "==",
  "!=",
  "<",
  "<=",
  ">",
  ">=",
  "+",
  "-",
  "++",
  "*",
  "/",
  "//",
  "%",
] as const;
export type BinaryOperator = (typeof BINARY_OPERATORS)[number];

/** Where an operation has a `type_ref` it is that of its result, which tells an Int overflow from a large Float. */
export type Expression =
  & Node
  & (
    | { kind: "literal"; value: Value }
    | { kind: "name"; name: string }
    | { kind: "field"; target: Expression; path: string[] }
    | { kind: "unary"; operator: "not" | "-"; operand: Expression }
    | { kind: "chain"; first: Expression; steps: ChainStep[] }
    | { kind: "builtin"; name: Builtin; arguments: Expression[]; type_ref: TypeRef }
    /** `json(value)`, where `type_ref` is the type of the value. */
    | { kind: "json"; value: Expression; type_ref: TypeRef }
    | { kind: "template"; parts: Expression[] }
    | { kind: "list"; items: Expression[] }
    | { kind: "comprehension"; item: Expression; variable: string; collection: Expression; filter: Expression | null }
    | { kind: "record"; type_ref: TypeRef; fields: NamedExpression[] }
    | { kind: "copy"; type_ref: TypeRef; source: Expression; fields: NamedExpression[] }
  );

/** One operator of a chain, applied from left to right. */
export interface ChainStep extends Node {
  operator: BinaryOperator;
  operand: Expression;
  type_ref: TypeRef;
}

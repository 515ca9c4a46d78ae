/** Source as the parser reads it. Names are still tokens, so that every fault can point at its word. */
import type { Builtin } from "../../air/builtins.ts";
import type { TypeRef } from "../../air/model.ts";
import type { FailureFamily } from "../../errors/family.ts";
import type { Span } from "../report.ts";
import type { Name } from "../symbol_index.ts";
import type { Token } from "./scanner.ts";

export interface Module {
  /** Missing when the file has no readable `module` line. */
  name: Name | undefined;
  imports: Import[];
  limits: Named[];
  declarations: Declaration[];
  unread: Set<string>;
}

export const IMPORT_KINDS = ["type", "define", "function", "tool", "skill", "strategy", "agent", "memory"] as const;

export interface Import {
  kind: (typeof IMPORT_KINDS)[number];
  names: Token[];
  from: Name;
}

export interface Type {
  /** `List of Optional of Text` is the name `Text` inside two wrappers. */
  wrappers: ("List" | "Optional")[];
  name: Token;
}

/** `name as value`. */
export interface Named {
  name: Token;
  value: Expression;
}

export type Declaration = Constant | RecordType | EnumType | Memory | Callable | Trigger;

export interface Declared {
  name: Token;
  /** The words on this declaration's lines that could not be parsed. */
  unread: Set<string>;
}

export interface Constant extends Declared, Binding {
  kind: "define";
}

export interface RecordType extends Declared {
  kind: "type";
  fields: Field[];
}

export interface Field {
  name: Token;
  type: Type;
  /** `length 1..8` has an `upTo`. */
  options: (Named & { upTo?: Expression })[];
}

export interface EnumType extends Declared {
  kind: "enum";
  members: Token[];
}

export interface Memory extends Declared {
  kind: "memory";
}

export interface Callable extends Declared {
  kind: "function" | "tool" | "skill" | "strategy" | "agent";
  description?: string;
  takes: { name: Token; type: Type }[];
  gives?: Type;
  uses: Token[];
  /** The `with` lines under an agent's `uses`. */
  fixedArguments: { target: Token; argument: Named }[];
  memories: { name: Token; access: Token }[];
  requires: Token[];
  secrets: Token[];
  approval?: Named[];
  responsibilities: Token[];
  neverReviewed?: true;
  callers: { kind: Token; module: string | undefined; name: Token }[];
  body?: Statement[];
  failureRules: { span: Span; family: FailureFamily; fallback: Token | null }[];
}

export interface Trigger extends Declared {
  kind: "trigger";
  /** `method` is absent for a schedule. */
  on?: { method?: Token; text: Token };
  runs?: { kind: Token; name: Token };
  arguments: Named[];
  limits?: Named[];
}

/** The `with` and `into` lines under a statement. */
export interface Details {
  arguments: Named[];
  into?: Token;
}

export interface CallDetails extends Details {
  catches: Catch[];
}

/** `on failure FAMILY as name`, under a call. */
export interface Catch {
  span: Span;
  family: FailureFamily;
  failureAs: Token | null;
  body: Statement[];
}

/** `name as Type = value`, after `bind`, `carry` or `define`. */
export interface Binding {
  name: Token;
  type: Type;
  value: Expression;
}

export interface LoopBlock {
  carries: Binding[];
  body: Statement[];
}

export interface Iteration {
  variable: Token;
  collection: Expression;
}

export interface Branch {
  condition: Expression;
  presentAs: Token | null;
  body: Statement[];
}

export type Statement =
  & { span: Span }
  & (
    | { kind: "bind" } & Binding
    | { kind: "call"; target: Token } & CallDetails
    | { kind: "parallel"; target: Token; each?: Iteration; bounds: Named[] } & CallDetails
    | { kind: "give"; value: Expression | null }
    | { kind: "stop" }
    | { kind: "if"; branches: Branch[]; otherwise: Statement[] | null }
    | { kind: "match"; subject: Expression; cases: { type: Token; member: Token; body: Statement[] }[] }
    | { kind: "for" } & Iteration & LoopBlock
    | { kind: "while"; condition: Expression } & LoopBlock
    | { kind: "next" } & Details
    | { kind: "fail" } & Details
    | { kind: "wait" } & Details
    | { kind: "now" } & Details
    | { kind: "show" } & Details
    | { kind: "ask" } & Details
    | { kind: "approval"; mode: "approve" | "review"; rejected?: Outcome; expired?: Outcome } & Details
  );

/** `on rejected` or `on expired`. */
export interface Outcome {
  span: Span;
  body: Statement[];
}

export type Expression =
  & { span: Span }
  & (
    | { kind: "literal"; value: string | number | boolean; type: TypeRef }
    | { kind: "name"; name: Token }
    | { kind: "field"; target: Expression; path: Token[] }
    | { kind: "unary"; operator: "not" | "-"; operand: Expression }
    | { kind: "chain"; first: Expression; steps: { operator: Token; operand: Expression }[] }
    | { kind: "builtin"; name: Builtin; arguments: Expression[] }
    /** `name(…)`, where the name is not a built-in. Only the checker knows what else it may be. */
    | { kind: "unknown_function"; name: Token }
    | { kind: "none"; type: Type }
    | { kind: "json"; value: Expression }
    | { kind: "template"; parts: Expression[] }
    | { kind: "list"; items: Expression[] }
    | { kind: "comprehension"; item: Expression; filter: Expression | null } & Iteration
    | { kind: "record"; type: Token; fields: Named[] }
    | { kind: "copy"; source: Expression; fields: Named[] }
    /** A placeholder for an expression whose syntax error has been reported. */
    | { kind: "unreadable" }
  );

export type StatementOf<Kind> = Extract<Statement, { kind: Kind }>;
export type ExpressionOf<Kind> = Extract<Expression, { kind: Kind }>;

import type { Expression, TypeRef } from "../../air/model.ts";
import type { Code } from "../../errors/codes.ts";
import { MAX_AIR_NESTING } from "../../limits.ts";
import type { Report, Span } from "../report.ts";
import type { Token } from "../syntax/scanner.ts";
import { TOO_DEEP } from "../syntax/slips.ts";
import type { Namespace } from "./namespace.ts";
import { conversionHelp, describe, fits, UNKNOWN } from "./types.ts";

/** A checked expression. */
export interface Typed {
  node: Expression;
  type: TypeRef;
  span: Span;
}

interface Local {
  name: Token;
  type: TypeRef;
}

/** JSON levels reserved for the AIR around a body, and for what the innermost statement and expression may add. */
const FIXED_NESTING = 16;

/** The values that are in scope at one point of a declaration. */
export class TypeScope {
  readonly report: Report;
  /** The error code for an unknown name, which depends on the statement that the name is in. */
  unknownNameCode: Code = "UnknownReference";
  readonly #locals = new Map<string, Local>();
  #shadowed: [name: string, local: Local | undefined][] = [];
  #airNesting = FIXED_NESTING;

  constructor(readonly namespace: Namespace, readonly unread: ReadonlySet<string>) {
    this.report = namespace.report;
  }

  typeOf(name: string): TypeRef | undefined {
    return this.#locals.get(name)?.type;
  }

  definitionOf(name: string): Token | undefined {
    return this.#locals.get(name)?.name;
  }

  names(): Iterable<string> {
    return this.#locals.keys();
  }

  /** Names a value until the end of the block, hiding any other of that name. */
  shadow(name: Token, type: TypeRef): void {
    this.#shadowed.push([name.text, this.#locals.get(name.text)]);
    this.#locals.set(name.text, { name, type });
    this.report.index?.define(name, type);
  }

  define(name: Token, type: TypeRef, code: Code = "DuplicateLocalBinding"): void {
    if (!this.#locals.has(name.text)) return this.shadow(name, type);
    this.report.error(name, code, `${name.text} already names a value`, "values never change: choose a new name");
  }

  /** Runs `work`, and then forgets the names that it defined. */
  block<T>(work: () => T): T {
    const outer = this.#shadowed;
    this.#shadowed = [];
    const result = work();
    for (const [name, local] of this.#shadowed.reverse()) {
      if (local === undefined) this.#locals.delete(name);
      else this.#locals.set(name, local);
    }
    this.#shadowed = outer;
    return result;
  }

  /**
   * Runs `work`, whose nodes sit `levels` deeper in the AIR's JSON, and enforces the limit on nesting. The parser
   * cannot do this alone, because operators nest without brackets.
   */
  deeper<T>(levels: number, span: Span, work: () => T): T {
    this.#airNesting += levels;
    if (this.#airNesting > MAX_AIR_NESTING) this.report.abandon(span, ...TOO_DEEP);
    const result = work();
    this.#airNesting -= levels;
    return result;
  }

  /** Reports a value that is not of the type wanted. `subject` ends in a verb: "count takes". */
  require(
    { node, type, span }: Typed,
    wanted: TypeRef,
    subject: string,
    code: Code = "IncompatibleExpressionType",
  ): Expression {
    if (!fits(type, wanted)) {
      const message = `${subject} ${describe(wanted)}, and this is ${describe(type)}`;
      this.report.error(span, code, message, conversionHelp(type, wanted));
    }
    return node;
  }
}

/** A placeholder for an expression whose error has been reported. It never reaches an AIR. */
export function failed(span: Span): Typed {
  return { node: { kind: "literal", at: "", value: null }, type: UNKNOWN, span };
}

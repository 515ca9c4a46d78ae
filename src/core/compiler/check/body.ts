import type { Carry, Statement, TypeRef } from "../../air/model.ts";
import type { Fault, Span } from "../report.ts";
import type { Token } from "../syntax/scanner.ts";
import type * as Tree from "../syntax/tree.ts";
import { type CallableEntity, isDamaged } from "./entities.ts";
import type { Namespace } from "./namespace.ts";
import { TypeScope } from "./scope.ts";
import { fits } from "./types.ts";

/**
 * What the routine would return if its body ended here. It is `gone` when no path reaches this point, and `fit` when
 * the last value produced on every path has the routine's result type. Otherwise it describes the last value on one
 * path that does not fit, and has no `type` if that path has produced nothing.
 */
export type Flow = "gone" | "fit" | { type?: TypeRef; span?: Span };

/** A checked block, and the flow at its end. */
export interface Block {
  statements: Statement[];
  flow: Flow;
}

export type CheckBlock = (
  statements: Tree.Statement[],
  body: BodyScope,
  enter?: () => void,
  leave?: () => void,
) => Block;

export interface Loop {
  carries: Carry[];
  flowsAtNext: Flow[];
}

/** The flow where several paths join. One path with the wrong value is enough to make the result wrong. */
export function merge(flows: Flow[]): Flow {
  return flows.find((flow) => typeof flow === "object") ?? (flows.includes("fit") ? "fit" : "gone");
}

/** The scope of a routine's statements. It also tracks control flow and numbers the statements. */
export class BodyScope extends TypeScope {
  flow: Flow = {};
  /** The number of the statement being checked, counted from 1 in source order. */
  statementNumber = 0;
  /** The innermost loop around the statement being checked. */
  loop: Loop | undefined;

  constructor(readonly owner: CallableEntity, namespace: Namespace) {
    super(namespace, owner.syntax.unread);
    for (const { name } of owner.syntax.takes) this.shadow(name, owner.takes.get(name.text)!);
  }

  /** Records that a statement produces a value, and defines its name if the statement has an `into`. */
  produce(type: TypeRef, span: Span, into?: Token): void {
    if (into) this.define(into, type, "DuplicateResultBinding");
    if (this.flow === "gone") return;
    this.flow = this.owner.gives === null || fits(type, this.owner.gives) ? "fit" : { type, span };
  }

  /** Reports an error if this is the body of a function, which must be pure. */
  refuseInFunction(span: Span, ...fault: Fault): void {
    if (this.owner.kind === "function") this.report.error(span, ...fault);
  }

  /** Reports something missing, unless it may be on a line that could not be parsed. */
  lacks(span: Span, ...fault: Fault): void {
    if (!isDamaged(this.owner)) this.report.error(span, ...fault);
  }

  /** The ref by which a person can answer the current statement before the run reaches it. */
  statementRef(kind: "approval" | "interaction"): string {
    return `${kind}:graph:${this.owner.ref}:node:graph:${this.owner.ref}:${this.statementNumber}`;
  }
}

import type { Carry, Statement, TypeRef } from "../../air/model.ts";
import type { Fault, Span } from "../report.ts";
import type { Token } from "../syntax/scanner.ts";
import type * as Tree from "../syntax/tree.ts";
import { type CallableEntity, isDamaged } from "./entities.ts";
import type { Namespace } from "./namespace.ts";
import { TypeScope } from "./scope.ts";
import { fits } from "./types.ts";

/**
 * What the routine would give if its body ended here: `gone` when no path gets this far, `fit` when every path has
 * last produced what it gives, and otherwise one path's last value, which has no type if there has been none.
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

/** Where paths meet, the worst of them counts. */
export function merge(flows: Flow[]): Flow {
  return flows.find((flow) => typeof flow === "object") ?? (flows.includes("fit") ? "fit" : "gone");
}

/** The scope of a routine's statements, which also follows its paths and numbers its statements. */
export class BodyScope extends TypeScope {
  flow: Flow = {};
  /** The number of the statement in hand, counted from 1 in source order. */
  statementNumber = 0;
  /** The nearest loop around it. */
  loop: Loop | undefined;

  constructor(readonly owner: CallableEntity, namespace: Namespace) {
    super(namespace, owner.syntax.unread);
    for (const { name } of owner.syntax.takes) this.shadow(name, owner.takes.get(name.text)!);
  }

  /** Notes that a statement gives a value, and names it if the statement has an `into`. */
  produce(type: TypeRef, span: Span, into?: Token): void {
    if (into) this.define(into, type, "DuplicateResultBinding");
    if (this.flow === "gone") return;
    this.flow = this.owner.gives === null || fits(type, this.owner.gives) ? "fit" : { type, span };
  }

  /** Reports a statement that only a function may not have. */
  refuseInFunction(span: Span, ...fault: Fault): void {
    if (this.owner.kind === "function") this.report.error(span, ...fault);
  }

  /** Reports something missing, unless it may be on a line that could not be parsed. */
  lacks(span: Span, ...fault: Fault): void {
    if (!isDamaged(this.owner)) this.report.error(span, ...fault);
  }

  /** What people quote to answer the statement in hand ahead of time. */
  statementRef(kind: "approval" | "interaction"): string {
    return `${kind}:graph:${this.owner.ref}:node:graph:${this.owner.ref}:${this.statementNumber}`;
  }
}

import type { Carry, For, Next, Statement, While } from "../../air/model.ts";
import type * as Tree from "../syntax/tree.ts";
import { listed } from "../wording.ts";
import { type BodyScope, type CheckBlock, type Loop, merge } from "./body.ts";
import { distinct } from "./distinct.ts";
import { checkCollection, checkCondition, checkExpression } from "./expressions.ts";
import { UNKNOWN } from "./types.ts";

export function checkFor(loop: Tree.StatementOf<"for">, body: BodyScope, checkBlock: CheckBlock): For {
  const { node: collection, item } = checkCollection(loop.collection, body);
  const carries = checkCarries(loop.carries, body);
  const statements = checkTurn(
    carries,
    body,
    () => checkBlock(loop.body, body, () => body.define(loop.variable, item)),
  );
  const at = body.namespace.at(loop.span);
  return { kind: "for", at, variable: loop.variable.text, collection, ...carriesKey(carries), body: statements };
}

export function checkWhile(loop: Tree.StatementOf<"while">, body: BodyScope, checkBlock: CheckBlock): While {
  const carries = checkCarries(loop.carries, body);
  const constant = loop.condition.kind === "literal" ? loop.condition.value : undefined;
  const isEndless = constant === true && carries.length > 0;
  if (typeof constant === "boolean" && !isEndless) {
    const message = `while ${constant} ${constant ? "never ends by itself" : "never runs"}`;
    const help = "use for over a list, or start the block with: carry name as Type = value";
    body.report.error(loop.condition.span, "InvariantLoopCondition", message, help);
  }
  const condition = checkCondition(loop.condition, body);
  const statements = checkTurn(carries, body, () => checkBlock(loop.body, body));
  if (isEndless) body.flow = "gone";
  return { kind: "while", at: body.namespace.at(loop.span), condition, ...carriesKey(carries), body: statements };
}

export function checkNext({ span, arguments: written }: Tree.StatementOf<"next">, body: BodyScope): Next {
  const { loop, report } = body;
  if (!loop) report.error(span, "NextOutsideLoop", "next ends a turn, and no loop is around it", "write give or stop");
  const values = [...distinct(written, "DuplicateCallArgument", report)].map(([name, { name: token, value }]) => {
    const carry = loop?.carries.find((each) => each.name === name);
    if (carry) report.index?.refer(token, body.definitionOf(name));
    if (loop && !carry && !body.unread.has(name)) {
      const carried = loop.carries.map((each) => each.name);
      const help = report.suggest(name, carried) ??
        (carried.length > 0
          ? `it carries ${listed(carried, "and")}`
          : `start its block with: carry ${name} as Type = value`);
      report.error(token, "UnknownStatementArgument", `the nearest loop does not carry ${name}`, help);
    }
    return { name, value: body.require(checkExpression(value, body), carry?.type_ref ?? UNKNOWN, `${name} is`) };
  });
  loop?.flowsAtNext.push(body.flow);
  body.flow = "gone";
  return { kind: "next", at: body.namespace.at(span), values };
}

/** Carried values are defined in the block around the loop, so that they are still in scope when it ends. */
function checkCarries(written: Tree.Binding[], body: BodyScope): Carry[] {
  return written.map(({ name, type, value: first }) => {
    const type_ref = body.namespace.type(type);
    const value = body.require(checkExpression(first, body), type_ref, `${name.text} is`);
    body.define(name, type_ref);
    return { name: name.text, type_ref, value };
  });
}

function carriesKey(carries: Carry[]): { carries?: Carry[] } {
  return carries.length > 0 ? { carries } : {};
}

/** Checks a loop's body. The code after it is reached from the body's end, from a `next`, or with no iteration. */
function checkTurn(carries: Carry[], body: BodyScope, check: () => ReturnType<CheckBlock>): Statement[] {
  const outer = body.loop;
  const loop: Loop = { carries, flowsAtNext: [] };
  body.loop = loop;
  const { statements, flow } = check();
  body.loop = outer;
  body.flow = merge([flow, ...loop.flowsAtNext, body.flow]);
  return statements;
}

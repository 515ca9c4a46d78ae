import { type Catch, type Fail, FAILURE_CODE, type TypeRef } from "../../air/model.ts";
import { FAILURE, TEXT } from "../../air/refs.ts";
import type { Token } from "../syntax/scanner.ts";
import type * as Tree from "../syntax/tree.ts";
import type { BodyScope, CheckBlock, Flow } from "./body.ts";
import { isDamaged } from "./entities.ts";
import { checkStatementArguments } from "./statement_arguments.ts";
import { describe, fits, UNTYPED } from "./types.ts";

export function checkFail(fail: Tree.StatementOf<"fail">, body: BodyScope): Fail {
  const { code, message } = checkStatementArguments(fail, { code: TEXT, message: TEXT }, body);
  const text = code.node.kind === "literal" ? String(code.node.value) : "";
  // The code cannot be computed, because it goes into traces, and traces must hold no business data.
  if (code.type === TEXT && !FAILURE_CODE.test(text)) {
    const problem = "a failure's code is a literal or a constant, of letters, digits and . : _ -";
    body.report.error(
      code.span,
      "InvalidFailureCode",
      problem,
      'write it like "NoSuchOrder", and put the rest in message',
    );
  }
  body.flow = "gone";
  return { kind: "fail", at: body.namespace.at(fail.span), code: text, message: message.node };
}

/** Checks a call's `on failure` blocks, and returns them with the flow at the end of each. */
export function checkCatches(
  { catches, into }: Tree.CallDetails,
  result: TypeRef,
  body: BodyScope,
  checkBlock: CheckBlock,
): { clauses: Catch[]; flows: Flow[] } {
  const flows: Flow[] = [];
  const clauses = catches.map((clause): Catch => {
    const { span, family, failureAs } = clause;
    const enter = (): void => void (failureAs && body.define(failureAs, FAILURE));
    const leave = (): void => into && checkStandIn(clause, into, result, body);
    const { statements, flow } = checkBlock(clause.body, body, enter, leave);
    flows.push(flow);
    return { at: body.namespace.at(span), family, failure_as: failureAs?.text ?? null, body: statements };
  });
  return { clauses, flows };
}

/** The code after the call reads its result, so an `on failure` block that falls through must bind that name. */
function checkStandIn({ span }: Tree.Catch, into: Token, result: TypeRef, body: BodyScope): void {
  if (body.flow === "gone" || isDamaged(body.owner)) return;
  const type = body.typeOf(into.text);
  if (type !== undefined) body.report.index?.merge(into, body.definitionOf(into.text)!);
  if (type !== undefined && (result === UNTYPED || fits(type, result))) return;
  const found = type === undefined ? `no value for ${into.text}` : `${into.text} as ${describe(type)}`;
  const help = `end it with give, fail, next or stop; or add: bind ${into.text} as ${
    result === UNTYPED ? "Type" : describe(result)
  } = VALUE`;
  body.report.error(span, "UnterminatedFailureBranch", `this block goes on with ${found}`, help);
}

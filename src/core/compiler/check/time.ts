import type { Now, Wait } from "../../air/model.ts";
import { INT, TIME } from "../../air/refs.ts";
import type * as Tree from "../syntax/tree.ts";
import type { BodyScope } from "./body.ts";
import { checkStatementArguments } from "./statement_arguments.ts";

export function checkWait(wait: Tree.StatementOf<"wait">, body: BodyScope): Wait {
  body.refuseInFunction(wait.span, "FunctionNotPure", "a function cannot wait", "make this a skill");
  const { ms } = checkStatementArguments(wait, { ms: INT }, body);
  return { kind: "wait", at: body.namespace.at(wait.span), ms: ms.node };
}

export function checkNow({ span, into }: Tree.StatementOf<"now">, body: BodyScope): Now {
  body.refuseInFunction(
    span,
    "FunctionNotPure",
    "a function cannot read the clock",
    "pass it the Time, or make this a skill",
  );
  if (!into) body.lacks(span, "MissingStatementArgument", "the time has no name", "add under it: into time");
  body.produce(TIME, span, into);
  return { kind: "now", at: body.namespace.at(span), into: into?.text ?? "" };
}

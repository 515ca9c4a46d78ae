import type * as Tree from "../syntax/tree.ts";
import type { Approval, Ask, Expression, Show, Statement } from "../../air/model.ts";
import { APPROVAL, listOf, TEXT } from "../../air/refs.ts";
import type { BodyScope, CheckBlock } from "./body.ts";
import { distinct } from "./distinct.ts";
import { checkExpression } from "./expressions.ts";
import { checkPolicy } from "./policy.ts";
import { failed } from "./scope.ts";
import { checkStatementArguments } from "./statement_arguments.ts";

export function checkShow(show: Tree.StatementOf<"show">, body: BodyScope): Show {
  const message = checkText(show, "message", body);
  return { kind: "show", at: body.namespace.at(show.span), ref: body.statementRef("interaction"), message };
}

export function checkAsk(ask: Tree.StatementOf<"ask">, body: BodyScope): Ask {
  const { span, into } = ask;
  const prompt = checkText(ask, "prompt", body);
  if (!into) {
    body.lacks(span, "MissingUserInteractionResultBinding", "the answer has no name", "add under it: into answer");
  }
  body.produce(TEXT, span, into);
  return {
    kind: "ask",
    at: body.namespace.at(span),
    ref: body.statementRef("interaction"),
    prompt,
    into: into?.text ?? "",
  };
}

export function checkApproval(
  approval: Tree.StatementOf<"approval">,
  body: BodyScope,
  checkBlock: CheckBlock,
): Approval {
  const { span, mode, into } = approval;
  const { report } = body;
  const ref = body.statementRef("approval");
  body.refuseInFunction(span, "HumanApprovalInFunction", "a function cannot wait for a person", "make this a skill");
  const given = distinct(approval.arguments, "DuplicateCallArgument", report);
  const written = given.get("context")?.value;
  if (!written) {
    const message = "the approver is shown nothing";
    body.lacks(span, "MissingHumanApprovalContextArgument", message, "add under it: with context as VALUE");
  }
  if (!into) {
    body.lacks(span, "MissingHumanApprovalDecisionBinding", "the decision has no name", "add under it: into approval");
  }
  const context = (written ? checkExpression(written, body) : failed(span)).node;
  const excluded = checkComputedSigners(given.get("exclude_signers")?.value, body);
  const settings = given.values().filter(({ name }) => !excluded || name.text !== "exclude_signers");
  const policy = checkPolicy(settings, ["context"], report);
  body.produce(APPROVAL, span, into);

  const outcomes = new Map<Tree.Outcome | undefined, Statement[]>();
  const inSourceOrder = [approval.rejected, approval.expired].filter((each) => each !== undefined)
    .sort((a, b) => a.span.line - b.span.line);
  for (const outcome of inSourceOrder) {
    const { statements, flow } = checkBlock(outcome.body, body);
    outcomes.set(outcome, statements);
    if (flow === "gone") continue;
    const message = "this block could go on to what was not approved";
    body.lacks(
      outcome.span,
      "UnterminatedApprovalBranch",
      message,
      "end every path of it with give, fail, next or stop",
    );
  }
  return {
    kind: "approval",
    at: body.namespace.at(span),
    mode,
    ref,
    context,
    policy,
    ...excluded && { excluded },
    into: into?.text ?? "",
    on_rejected: outcomes.get(approval.rejected) ?? null,
    on_expired: outcomes.get(approval.expired) ?? null,
  };
}

/** Checks an `exclude_signers` that is computed at run time. Literals are left to `checkPolicy`. */
function checkComputedSigners(written: Tree.Expression | undefined, body: BodyScope): Expression | undefined {
  if (!written || written.kind === "unreadable") return undefined;
  const items = written.kind === "list" ? written.items : [written];
  if (items.every(({ kind }) => kind === "literal")) return undefined;
  const typed = checkExpression(written, body);
  return body.require(typed, typed.type === TEXT ? TEXT : listOf(TEXT), "exclude_signers is");
}

/** Checks the single argument of `show` or `ask`. */
function checkText(statement: Tree.StatementOf<"show" | "ask">, name: string, body: BodyScope): Expression {
  const { kind, span } = statement;
  body.refuseInFunction(span, "UserInteractionInFunction", `a function cannot ${kind} anything`, "make this a skill");
  const codes = { unknown: "UnknownUserInteractionArgument", missing: "MissingUserInteractionArgument" } as const;
  return checkStatementArguments(statement, { [name]: TEXT }, body, codes)[name]!.node;
}

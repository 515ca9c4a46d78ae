import type { Give, Statement } from "../../air/model.ts";
import { nameOf } from "../../air/refs.ts";
import type * as Tree from "../syntax/tree.ts";
import type { Block, BodyScope } from "./body.ts";
import { checkIf, checkMatch } from "./branches.ts";
import { checkCall, checkParallel } from "./calls.ts";
import { isDamaged } from "./entities.ts";
import { checkExpression } from "./expressions.ts";
import { checkFail } from "./failures.ts";
import { checkApproval, checkAsk, checkShow } from "./interactions.ts";
import { checkFor, checkNext, checkWhile } from "./loops.ts";
import { checkNow, checkWait } from "./time.ts";
import { describe, isUnknown, UNKNOWN } from "./types.ts";

/** The most JSON levels that a statement adds to the AIR: an `if`, its list of branches, a branch, and its body. */
const AIR_LEVELS = 4;

/**
 * Checks a block and lowers it, without changing the flow outside it. `enter` defines the names that only the block
 * sees, and `leave` runs while they are still in scope.
 */
export function checkBlock(written: Tree.Statement[], body: BodyScope, enter?: () => void, leave?: () => void): Block {
  const before = body.flow;
  const statements = body.block(() => {
    enter?.();
    let isReported = before === "gone" || isDamaged(body.owner);
    const checked = written.map((statement) => {
      if (body.flow === "gone" && !isReported) {
        const help = "remove it, or move it above the statement that ends them";
        body.report.error(statement.span, "UnreachableStatement", "every path has ended before this statement", help);
        isReported = true;
      }
      body.statementNumber++;
      return body.deeper(AIR_LEVELS, statement.span, () => checkStatement(statement, body));
    });
    leave?.();
    return checked;
  });
  const { flow } = body;
  body.flow = before;
  return { statements, flow };
}

function checkStatement(statement: Tree.Statement, body: BodyScope): Statement {
  const { span } = statement;
  const { namespace } = body;
  switch (statement.kind) {
    case "bind": {
      const name = statement.name.text;
      const type = namespace.type(statement.type);
      const value = body.require(checkExpression(statement.value, body), type, `${name} is`);
      body.define(statement.name, type);
      body.produce(type, span);
      return { kind: "bind", at: namespace.at(span), name, type_ref: type, value };
    }
    case "give":
      return checkGive(statement, body);
    case "stop":
      body.flow = "gone";
      return { kind: "stop", at: namespace.at(span) };
    case "fail":
      return checkFail(statement, body);
    case "for":
      return checkFor(statement, body, checkBlock);
    case "while":
      return checkWhile(statement, body, checkBlock);
    case "next":
      return checkNext(statement, body);
    case "wait":
      return checkWait(statement, body);
    case "now":
      return checkNow(statement, body);
    case "if":
      return checkIf(statement, body, checkBlock);
    case "match":
      return checkMatch(statement, body, checkBlock);
    case "call":
      return checkCall(statement, body, checkBlock);
    case "parallel":
      return checkParallel(statement, body, checkBlock);
    case "show":
      return checkShow(statement, body);
    case "ask":
      return checkAsk(statement, body);
    case "approval":
      return checkApproval(statement, body, checkBlock);
  }
}

function checkGive({ value: written, span }: Tree.StatementOf<"give">, body: BodyScope): Give {
  const { gives, ref } = body.owner;
  const subject = `${nameOf(ref)} gives`;
  if (!written && gives !== null && !isUnknown(gives)) {
    const message = `${subject} ${describe(gives)}, and this give has no value`;
    body.report.error(span, "MissingGiveValue", message, "write the value after give");
  }
  const value = written && body.require(checkExpression(written, body, "InvalidGiveValue"), gives ?? UNKNOWN, subject);
  body.flow = "gone";
  return { kind: "give", at: body.namespace.at(span), value };
}

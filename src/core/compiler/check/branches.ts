import type { If, Match } from "../../air/model.ts";
import { presentOf } from "../../air/refs.ts";
import type * as Tree from "../syntax/tree.ts";
import { listed } from "../wording.ts";
import { type BodyScope, type CheckBlock, type Flow, merge } from "./body.ts";
import { type Entity, type EnumEntity, isDamaged } from "./entities.ts";
import { checkCondition, checkExpression } from "./expressions.ts";
import { checkMember } from "./names.ts";
import { describe, isUnknown, UNKNOWN } from "./types.ts";

const isEnum = (entity: Entity | undefined): entity is EnumEntity => entity?.kind === "enum";

export function checkIf(written: Tree.StatementOf<"if">, body: BodyScope, checkBlock: CheckBlock): If {
  const flows: Flow[] = [];
  const branches = written.branches.map(({ condition, presentAs, body: block }) => {
    const { node, inner } = presentAs
      ? checkOptional(condition, body)
      : { node: checkCondition(condition, body), inner: UNKNOWN };
    const { statements, flow } = checkBlock(block, body, () => presentAs && body.define(presentAs, inner));
    flows.push(flow);
    return { condition: node, present_as: presentAs?.text ?? null, body: statements };
  });
  const otherwise = checkBlock(written.otherwise ?? [], body);
  body.flow = merge([...flows, otherwise.flow]);
  return { kind: "if", at: body.namespace.at(written.span), branches, otherwise: otherwise.statements };
}

function checkOptional(
  condition: Tree.Expression,
  body: BodyScope,
): { node: If["branches"][0]["condition"]; inner: string } {
  const { node, type, span } = checkExpression(condition, body, "InvalidBranchCondition");
  if (!presentOf(type) && !isUnknown(type)) {
    const message = `if present opens an Optional, and this is ${describe(type)}`;
    body.report.error(span, "IncompatibleExpressionType", message, "this value is always there: use it as it is");
  }
  return { node, inner: presentOf(type) ?? UNKNOWN };
}

export function checkMatch(written: Tree.StatementOf<"match">, body: BodyScope, checkBlock: CheckBlock): Match {
  const { namespace, report } = body;
  const subject = checkExpression(written.subject, body);
  const entity = namespace.compilation.entities.get(subject.type);
  const matched = isEnum(entity) ? entity : undefined;
  if (!matched && !isUnknown(subject.type)) {
    const message = `match works on an enum, and this is ${describe(subject.type)}`;
    report.error(subject.span, "IncompatibleExpressionType", message, "for other types, use if and else if");
  }
  const seen = new Set<string>();
  const flows: Flow[] = [];
  const cases = written.cases.map(({ type, member, body: block }) => {
    const named = namespace.resolve(type, { noun: "enum", code: "UnknownTypeReference", is: isEnum });
    if (named && matched && named.ref !== matched.ref) {
      const message = `this match is on ${describe(matched.ref)}, and this case is of ${type.text}`;
      report.error(type, "IncompatibleExpressionType", message, `write a member of ${describe(matched.ref)}`);
    } else if (named && checkMember(named, member, body) && seen.has(member.text)) {
      report.error(member, "DuplicateMatchCase", `${member.text} has a case already`, "keep only one");
    }
    seen.add(member.text);
    const { statements, flow } = checkBlock(block, body);
    flows.push(flow);
    return { member: member.text, body: statements };
  });
  const missing = isDamaged(body.owner) ? [] : [...matched?.members ?? []].filter((member) => !seen.has(member));
  if (missing.length > 0) {
    const help = `add: case ${describe(subject.type)}.${missing[0]}`;
    report.error(written.span, "MissingMatchCase", `this match has no case for ${listed(missing)}`, help);
  }
  if (flows.length > 0) body.flow = merge(flows);
  return { kind: "match", at: namespace.at(written.span), subject: subject.node, cases };
}

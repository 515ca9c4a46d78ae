import { isCalendarDay } from "../../air/calendar.ts";
import type { BinaryOperator, ChainStep, Expression, TypeRef } from "../../air/model.ts";
import { BOOLEAN, DATE, itemOf, JSON_TYPE, listOf, optionalOf, TEXT } from "../../air/refs.ts";
import type { Code } from "../../errors/codes.ts";
import type { Span } from "../report.ts";
import type * as Tree from "../syntax/tree.ts";
import { checkFields, checkName, inline, reportUnknownFunction } from "./names.ts";
import { BINARY_RULES, BUILTIN_RULES, operandHelp, type OperatorRule, UNARY_RULES } from "./operators.ts";
import { checkCopy, checkRecord } from "./records.ts";
import { failed, type Typed, type TypeScope } from "./scope.ts";
import { describe, isNumber, isUnknown, NOTHING, storable, unify, UNKNOWN } from "./types.ts";

/** The most JSON levels that an expression adds to the AIR: a chain, its list of steps, and the step. */
const AIR_LEVELS = 3;

/** Types an expression and lowers it to AIR. An unknown name anywhere in it is reported as `unknownNameCode`. */
export function checkExpression(
  expression: Tree.Expression,
  scope: TypeScope,
  unknownNameCode: Code = scope.unknownNameCode,
): Typed {
  const outerCode = scope.unknownNameCode;
  scope.unknownNameCode = unknownNameCode;
  const typed = scope.deeper(AIR_LEVELS, expression.span, () => check(expression, scope));
  scope.unknownNameCode = outerCode;
  return typed;
}

export function checkCondition(condition: Tree.Expression, scope: TypeScope): Expression {
  return scope.require(checkExpression(condition, scope, "InvalidBranchCondition"), BOOLEAN, "a condition is");
}

/** Checks an expression that is iterated over, and returns it with the type of its items. */
export function checkCollection(collection: Tree.Expression, scope: TypeScope): { node: Expression; item: TypeRef } {
  const { node, type, span } = checkExpression(collection, scope, "InvalidLoopCollection");
  const item = isUnknown(type) ? UNKNOWN : itemOf(type);
  if (item !== undefined && item !== NOTHING) return { node, item };
  const [message, help] = item
    ? ["this list is always empty, so its items have no type", "name it first: bind items as List of Text = []"]
    : [`only a list can be gone through, and this is ${describe(type)}`, "give a List of something here"];
  scope.report.error(span, "InvalidLoopCollection", message, help);
  return { node, item: UNKNOWN };
}

function check(expression: Tree.Expression, scope: TypeScope): Typed {
  const { span } = expression;
  const inner = (part: Tree.Expression): Typed => checkExpression(part, scope);
  switch (expression.kind) {
    case "unreadable":
      return failed(span);
    case "literal":
      return inline(expression, span, scope);
    case "none":
      return inline(
        { value: { present: false }, type: optionalOf(scope.namespace.type(expression.type)) },
        span,
        scope,
      );
    case "name":
      return checkName(expression.name, scope);
    case "field":
      return checkFields(expression, scope, inner);
    case "unary": {
      const { operator } = expression;
      const operand = inner(expression.operand);
      const type = apply(UNARY_RULES[operator], operator, [operand.type], span, scope);
      return { node: { kind: "unary", at: scope.namespace.at(span), operator, operand: operand.node }, type, span };
    }
    case "chain":
      return checkChain(expression, scope);
    case "builtin":
      return checkBuiltin(expression, scope);
    case "unknown_function":
      return reportUnknownFunction(expression.name, scope);
    case "json": {
      const { node: value, type } = inner(expression.value);
      // A result with no declared type is already the JSON that its handler returned.
      const type_ref = storable(type, JSON_TYPE);
      return { node: { kind: "json", at: scope.namespace.at(span), value, type_ref }, type: JSON_TYPE, span };
    }
    case "template": {
      const parts = expression.parts.map((part) => checkHole(inner(part), scope));
      return { node: { kind: "template", at: scope.namespace.at(span), parts }, type: TEXT, span };
    }
    case "list":
      return checkList(expression.items.map(inner), span, scope);
    case "comprehension":
      return checkComprehension(expression, scope);
    case "record":
      return checkRecord(expression, scope, inner);
    case "copy":
      return checkCopy(expression, scope, inner);
  }
}

function apply(rule: OperatorRule, operation: string, types: TypeRef[], span: Span, scope: TypeScope): TypeRef {
  if (types.some(isUnknown)) return UNKNOWN;
  const result = rule.result(...types);
  if (result) {
    scope.report.charge(span, result.length);
    return result;
  }
  const message = `${operation} works on ${rule.needs}, and here it has ${types.map(describe).join(" and ")}`;
  scope.report.error(span, "InvalidExpressionOperandType", message, operandHelp(operation, types));
  return UNKNOWN;
}

function checkChain(chain: Tree.ExpressionOf<"chain">, scope: TypeScope): Typed {
  const first = checkExpression(chain.first, scope);
  let { type } = first;
  const steps = chain.steps.map((step): ChainStep => {
    const operator = step.operator.text as BinaryOperator;
    const { node: operand, type: operandType, span } = checkExpression(step.operand, scope);
    type = apply(BINARY_RULES[operator], operator, [type, operandType], step.operator, scope);
    if (["/", "//", "%"].includes(operator) && operand.kind === "literal" && operand.value === 0) {
      scope.report.error(span, "StaticExpressionDivisionByZero", "this divides by zero", "divide by another number");
    }
    return { at: scope.namespace.at(step.operator), operator, operand, type_ref: type };
  });
  const { span } = chain;
  return { node: { kind: "chain", at: scope.namespace.at(span), first: first.node, steps }, type, span };
}

function checkBuiltin({ name, span, arguments: written }: Tree.ExpressionOf<"builtin">, scope: TypeScope): Typed {
  const values = written.map((argument) => checkExpression(argument, scope));
  const first = values[0]!;
  if (name === "date" && first.type === TEXT && first.node.kind === "literal") {
    const { value } = first.node;
    if (isCalendarDay(value as string)) return inline({ value, type: DATE }, span, scope);
    const help = 'write a real day as year, month and day: date("2025-01-31")';
    scope.report.error(first.span, "InvalidDateLiteral", "this is not a calendar day", help);
  }
  const type = name === "text" && scope.namespace.compilation.entities.get(first.type)?.kind === "enum"
    ? TEXT
    : apply(BUILTIN_RULES[name], name, values.map((value) => value.type), span, scope);
  const at = scope.namespace.at(span);
  const nodes = values.map((value) => value.node);
  return { node: { kind: "builtin", at, name, arguments: nodes, type_ref: storable(type) }, type, span };
}

/** Checks a template's `{…}` hole. A number or a Date is lowered as if it had been written `text(…)`. */
function checkHole(hole: Typed, scope: TypeScope): Expression {
  if (!isNumber(hole.type) && hole.type !== DATE) {
    return scope.require(hole, TEXT, "a template's hole is a number, a Date or");
  }
  return { kind: "builtin", at: scope.namespace.at(hole.span), name: "text", arguments: [hole.node], type_ref: TEXT };
}

function checkList(items: Typed[], span: Span, scope: TypeScope): Typed {
  let shared = NOTHING;
  for (const item of items) {
    const both = unify(shared, item.type);
    if (!both) scope.require(item, shared, "the items before this one are");
    shared = both ?? UNKNOWN;
  }
  const nodes = items.map((item) => item.node);
  return { node: { kind: "list", at: scope.namespace.at(span), items: nodes }, type: listOf(shared), span };
}

function checkComprehension(comprehension: Tree.ExpressionOf<"comprehension">, scope: TypeScope): Typed {
  const { span, variable: { text: variable } } = comprehension;
  const { node: collection, item: itemType } = checkCollection(comprehension.collection, scope);
  return scope.block(() => {
    scope.shadow(comprehension.variable, itemType);
    const filter = comprehension.filter && checkCondition(comprehension.filter, scope);
    const { node: item, type } = checkExpression(comprehension.item, scope);
    const at = scope.namespace.at(span);
    return { node: { kind: "comprehension", at, item, variable, collection, filter }, type: listOf(type), span };
  });
}

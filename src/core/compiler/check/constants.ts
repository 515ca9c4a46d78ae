import { INT, TEXT } from "../../air/refs.ts";
import type { Code } from "../../errors/codes.ts";
import type { Report } from "../report.ts";
import type * as Tree from "../syntax/tree.ts";
import type { ConstantEntity, TypedConstant } from "./entities.ts";
import { checkExpression } from "./expressions.ts";
import type { Namespace } from "./namespace.ts";
import { TypeScope } from "./scope.ts";
import { isUnknown } from "./types.ts";

/** Whether the expression is a scalar, an enum member or `date("…")`. */
export function isLiteral(expression: Tree.Expression): boolean {
  if (expression.kind === "field") return isCapitalisedName(expression.target);
  if (expression.kind === "builtin") return expression.name === "date" && expression.arguments[0]!.kind === "literal";
  return expression.kind === "literal" || expression.kind === "unreadable";
}

export function isCapitalisedName(expression: Tree.Expression): boolean {
  return expression.kind === "name" && /^[A-Z]/.test(expression.name.text);
}

export function resolveConstant(entity: ConstantEntity, namespace: Namespace): void {
  const { name, type, value } = entity.syntax;
  const wanted = { type: namespace.type(type), subject: `${name.text} is` };
  if (isLiteral(value)) {
    entity.constant = evaluate(value, wanted, namespace);
    return;
  }
  const message = 'a constant is a scalar literal, an enum member or date("…")';
  const help = "write the value out, or compute it in a function";
  namespace.report.error(value.span, "UnsupportedModuleConstantExpression", message, help);
}

/** The value of a constant expression, or `undefined` if it has an error. */
export function evaluate(
  expression: Tree.Expression,
  { type, subject, code }: { type: string; subject: string; code?: Code },
  namespace: Namespace,
): TypedConstant | undefined {
  const scope = new TypeScope(namespace, new Set());
  const typed = checkExpression(expression, scope, code);
  const node = scope.require(typed, type, subject, code);
  if (isUnknown(typed.type)) return undefined;
  return { value: node.kind === "literal" ? node.value : [], type };
}

/** Reads a setting that must be an Int literal of at least `least`. */
export function wholeNumber(
  { name, value }: Tree.Named,
  least: number,
  code: Code,
  report: Report,
): number | undefined {
  if (value.kind === "literal" && value.type === INT && Number(value.value) >= least) return Number(value.value);
  if (value.kind !== "unreadable") {
    report.error(value.span, code, `${name.text} is a whole number of at least ${least}`, "write it in digits");
  }
  return undefined;
}

/** The text of a string literal. */
export function stringOf(expression: Tree.Expression): string | undefined {
  return expression.kind === "literal" && expression.type === TEXT ? String(expression.value) : undefined;
}

import { addDays, daysBetween, isCalendarDay } from "../../air/calendar.ts";
import type { ChainStep, Node, TypeRef, Value } from "../../air/model.ts";
import { INT, placeOf } from "../../air/refs.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { isSame } from "../../json/is_same.ts";
import { asBoolean, asNumber, asText, illTyped } from "./operands.ts";
import { checkTextLength } from "./weigh.ts";

/** Applies a binary operator. `and` and `or` get here only when they did not short-circuit. */
export function applyOperator(step: ChainStep, left: Value, right: Value): Value {
  switch (step.operator) {
    case "and":
    case "or":
      return asBoolean(right, step);
    case "==":
      return isSame(left, right);
    case "!=":
      return !isSame(left, right);
    case "<":
      return compare(left, right, step) < 0;
    case "<=":
      return compare(left, right, step) <= 0;
    case ">":
      return compare(left, right, step) > 0;
    case ">=":
      return compare(left, right, step) >= 0;
    case "++":
      return append(asText(left, step), asText(right, step), step);
    default:
      if (typeof left === "string" && isCalendarDay(left)) return calculateDays(step, left, right);
      return inRange(calculate(step, asNumber(left, step), asNumber(right, step)), step);
  }
}

export function append(left: string, right: string, node: Node): string {
  checkTextLength(left.length + right.length, node);
  return left + right;
}

/** Throws if the result overflows its type. Adding 0 turns a negative zero, which JSON lacks, into zero. */
export function inRange(result: number, node: Node & { type_ref: TypeRef }): number {
  if (node.type_ref === INT ? Number.isSafeInteger(result) : Number.isFinite(result)) return result + 0;
  const range = node.type_ref === INT ? `an Int, which stays within ±${Number.MAX_SAFE_INTEGER}` : "a Float";
  throw new ToubaError("NumericOverflow", `the result is too large for ${range}`, {
    help: "bound the operands with min and max, or compute in a larger unit",
    place: placeOf(node),
  });
}

function calculate(step: ChainStep, left: number, right: number): number {
  if (step.operator === "+") return left + right;
  if (step.operator === "-") return left - right;
  if (step.operator === "*") return left * right;
  if (right === 0) {
    throw new ToubaError("DivisionByZero", `the right side of ${step.operator} is zero`, {
      help: "test the divisor with `if` before dividing",
      place: placeOf(step),
    });
  }
  if (step.operator === "/") return left / right;
  return step.operator === "%" ? left % right : (left - left % right) / right;
}

function calculateDays(step: ChainStep, day: string, right: Value): Value {
  if (typeof right === "string") return inRange(daysBetween(right, day), step);
  const days = asNumber(right, step);
  const result = addDays(day, step.operator === "-" ? -days : days);
  if (result !== undefined) return result;
  throw new ToubaError("InvalidDate", "the result is a day outside the years 0000 to 9999", {
    help: "check that the number counts days",
    place: placeOf(step),
  });
}

/** Dates are compared as text, since YYYY-MM-DD sorts in calendar order. */
export function compare(left: Value, right: Value, node: Node): number {
  if (typeof left === "number") return left - asNumber(right, node);
  if (typeof left !== "string" || typeof right !== "string") return illTyped(node);
  return left < right ? -1 : Number(left > right);
}

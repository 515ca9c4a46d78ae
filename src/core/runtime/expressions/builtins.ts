import { countCodePoints } from "../../air/broken_constraint.ts";
import { isCalendarDay } from "../../air/calendar.ts";
import type { Expression, Node, Value } from "../../air/model.ts";
import { placeOf } from "../../air/refs.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { canonicalJson } from "../../json/canonical_digest.ts";
import { isSame } from "../../json/is_same.ts";
import { asList, asNumber, asText, illTyped } from "./operands.ts";
import { compare, inRange } from "./operators.ts";
import { byCodePoint, join, replace, split } from "./texts.ts";
import { capped, checkItemCount } from "./weigh.ts";

export function applyBuiltin(node: Expression & { kind: "builtin" }, operands: Value[]): Value {
  const [first = null, second] = operands;
  const text = (index: number): string => asText(operands[index], node);
  const number = (index: number): number => asNumber(operands[index], node);
  const list = (index: number): Value[] => asList(operands[index], node);
  switch (node.name) {
    case "text":
      return typeof first === "object" ? illTyped(node) : String(first);
    case "date":
      return date(text(0), node);
    case "int":
      return inRange(typeof first === "string" ? parseInt(first, node) : Math.trunc(number(0)), node);
    case "some":
      return capped({ present: true, value: first }, node);
    case "round":
      return inRange(round(number(0), second === undefined ? 0 : number(1)), node);
    case "format_cents":
      return formatCents(number(0));
    case "min":
    case "max":
      return extreme(node.name, second === undefined ? list(0) : operands, node);
    case "length":
      return typeof first === "string" ? countCodePoints(first) : list(0).length;
    case "contains":
      return typeof first === "string" ? first.includes(text(1)) : list(0).some((item) => isSame(item, second));
    case "starts_with":
      return text(0).startsWith(text(1));
    case "ends_with":
      return text(0).endsWith(text(1));
    case "lower":
      return capped(text(0).toLowerCase(), node);
    case "upper":
      return capped(text(0).toUpperCase(), node);
    case "trim":
      return text(0).trim();
    case "split":
      return split(text(0), text(1), node);
    case "replace":
      return replace(text(0), text(1), text(2), node);
    case "join":
      return join(list(0), text(1), node);
    case "sum":
      return list(0).reduce<number>((total, item) => inRange(total + asNumber(item, node), node), 0);
    case "sort":
      return sort(list(0), node);
    case "concat":
      return capped(list(0).concat(list(1)), node);
    case "range":
      return second === undefined ? range(0, number(0), node) : range(number(0), number(1), node);
    case "first":
      return list(0).length === 0 ? { present: false } : { present: true, value: list(0)[0]! };
    case "unique":
      return unique(list(0));
  }
}

function date(text: string, node: Node): string {
  if (isCalendarDay(text)) return text;
  throw new ToubaError("InvalidDate", "the text given to date() is not a real day written YYYY-MM-DD", {
    help: "correct the text, or declare it as a Date where it enters the program",
    place: placeOf(node),
  });
}

function parseInt(text: string, node: Node): number {
  if (/^[+-]?\d+$/.test(text)) return Number(text);
  throw new ToubaError("InvalidNumber", "the text given to int() is not a whole number written in digits", {
    help: "trim it first, or declare it as an Int where it enters the program",
    place: placeOf(node),
  });
}

/** Inserts the decimal point as text, because dividing by 100 would round large amounts. */
function formatCents(cents: number): string {
  const digits = String(Math.abs(cents)).padStart(3, "0");
  return `${cents < 0 ? "-" : ""}${digits.slice(0, -2)}.${digits.slice(-2)}`;
}

/** Beyond this many places on either side of the point, no Float has a digit. */
const MAX_DECIMALS = 400;

/**
 * Rounds halves away from zero, going by the decimal text: 1.005 gives 1.01, though its binary value is a little less.
 */
function round(value: number, decimals: number): number {
  const places = Math.max(-MAX_DECIMALS, Math.min(MAX_DECIMALS, decimals));
  const scaled = movePoint(Math.abs(value), places);
  return Number.isFinite(scaled) ? Math.sign(value) * movePoint(Math.round(scaled), -places) : value;
}

function movePoint(value: number, places: number): number {
  const [digits, exponent] = value.toExponential().split("e");
  return Number(`${digits}e${Number(exponent) + places}`);
}

function extreme(name: "min" | "max", items: Value[], node: Node): Value {
  if (items.length === 0) {
    throw new ToubaError("EmptyList", `${name}() was given an empty list`, {
      help: "test length(list) with `if` first",
      place: placeOf(node),
    });
  }
  const sign = name === "min" ? -1 : 1;
  return items.reduce((best, item) => sign * compare(item, best, node) > 0 ? item : best);
}

function sort(items: Value[], node: Node): Value[] {
  if (typeof items[0] === "string") return items.map((item) => asText(item, node)).sort(byCodePoint);
  return items.map((item) => asNumber(item, node)).sort((a, b) => a - b);
}

function range(from: number, until: number, node: Node): number[] {
  checkItemCount(until - from, node);
  return Array.from({ length: until - from }, (_, index) => from + index);
}

/** Removes duplicates, keeping the first of each in order. */
function unique(items: Value[]): Value[] {
  const seen = new Set<string>();
  return items.filter((item) => {
    const key = canonicalJson(item);
    if (seen.has(key)) return false;
    seen.add(key);
    return true;
  });
}

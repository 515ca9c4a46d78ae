import { isObject } from "../json/is_object.ts";
import { isLess, isLongInteger, type LongInteger } from "../json/long_integer.ts";
import type { FieldConstraints } from "./model.ts";

type Bound = number | LongInteger;
type Bounds = Omit<FieldConstraints, "min" | "max"> & { min?: Bound; max?: Bound };

/**
 * Describes the constraint that `value` breaks, as the end of a sentence: `must be at most 10`. The constraints of an
 * Optional field apply to its value when it has one.
 */
export function brokenConstraint(constraints: Bounds, value: unknown): string | undefined {
  const { format, min, max, min_length, max_length } = constraints;
  if (isObject(value)) return value.present === true ? brokenConstraint(constraints, value.value) : undefined;
  if (typeof value === "number" || isLongInteger(value)) {
    return isOutside(value, min, max) ? `must be ${range(min, max)}` : undefined;
  }
  if (typeof value === "string" && format === "digits" && !/^[0-9]+$/.test(value)) {
    return "must be made of the digits 0 to 9";
  }
  if (min_length === undefined && max_length === undefined) return undefined;
  const [length, unit] = Array.isArray(value) ? [value.length, "item"] : [countCodePoints(String(value)), "character"];
  if (!isOutside(length, min_length, max_length)) return undefined;
  return `must have ${range(min_length, max_length)} ${unit}${(max_length ?? min_length) === 1 ? "" : "s"}`;
}

export function countCodePoints(text: string): number {
  let count = 0;
  for (let index = 0; index < text.length; index += text.codePointAt(index)! > 0xffff ? 2 : 1) count++;
  return count;
}

function isOutside(amount: Bound, least: Bound = -Infinity, most: Bound = Infinity): boolean {
  return isLess(amount, least) || isLess(most, amount);
}

function range(...bounds: (Bound | undefined)[]): string {
  const [least, most] = bounds.map((bound) => JSON.stringify(bound));
  if (least === undefined) return `at most ${most}`;
  if (most === undefined) return `at least ${least}`;
  return least === most ? `exactly ${least}` : `from ${least} to ${most}`;
}

import type { Builtin } from "../../air/builtins.ts";
import type { BinaryOperator, TypeRef } from "../../air/model.ts";
import { BOOLEAN, DATE, FLOAT, INT, itemOf, JSON_TYPE, listOf, optionalOf, presentOf, TEXT } from "../../air/refs.ts";
import { fits, isNumber, NOTHING, unify, UNTYPED } from "./types.ts";

/**
 * The typing rule of an operation. `needs` describes its operands for error messages, and `result` returns the result's
 * type, or `undefined` if the operands are wrong.
 */
export interface OperatorRule {
  needs: string;
  result(...operands: TypeRef[]): TypeRef | undefined;
}

const logic: OperatorRule = {
  needs: "Booleans",
  result: (a, b) => a === BOOLEAN && b === BOOLEAN ? BOOLEAN : undefined,
};

const equality: OperatorRule = {
  needs: "two values of one type, and never an Optional",
  result: (a, b) => unify(a, b) && !presentOf(a) && a !== UNTYPED ? BOOLEAN : undefined,
};

const order: OperatorRule = {
  needs: "two numbers or two Dates",
  result: (a, b) => (isNumber(a) && isNumber(b)) || (a === DATE && b === DATE) ? BOOLEAN : undefined,
};

const arithmetic: OperatorRule = {
  needs: "numbers",
  result: (a, b) => isNumber(a) && isNumber(b) ? unify(a, b) : undefined,
};
const whole: OperatorRule = { needs: "Ints", result: (a, b) => a === INT && b === INT ? INT : undefined };

export const BINARY_RULES: Record<BinaryOperator, OperatorRule> = {
  "or": logic,
  "and": logic,
  "==": equality,
  "!=": equality,
  "<": order,
  "<=": order,
  ">": order,
  ">=": order,
  "+": {
    needs: "numbers, or a Date and an Int of days",
    result: (a, b) => a === DATE && b === INT ? DATE : arithmetic.result(a, b),
  },
  "-": {
    needs: "numbers, a Date and an Int of days, or two Dates",
    result: (a, b) => a === DATE ? { [INT]: DATE, [DATE]: INT }[b] : arithmetic.result(a, b),
  },
  "*": arithmetic,
  "/": { needs: "numbers", result: (a, b) => isNumber(a) && isNumber(b) ? FLOAT : undefined },
  "//": whole,
  "%": whole,
  "++": { needs: "Text", result: (a, b) => a === TEXT && b === TEXT ? TEXT : undefined },
};

export const UNARY_RULES: Record<"not" | "-", OperatorRule> = {
  "not": { needs: "a Boolean", result: (type) => type === BOOLEAN ? type : undefined },
  "-": { needs: "a number", result: (type) => isNumber(type) ? type : undefined },
};

function onTexts(result: TypeRef): OperatorRule {
  return { needs: "Text", result: (...types) => types.every((type) => type === TEXT) ? result : undefined };
}

const extreme: OperatorRule = {
  needs: "two numbers, two Dates, or a list of either",
  result: (a, b?: TypeRef) => {
    const type = b === undefined ? itemOf(a) : unify(a, b);
    return [INT, FLOAT, DATE].find((ordered) => ordered === type);
  },
};

/** `text` also accepts an enum. The caller handles that, since a ref alone does not tell an enum from a record. */
export const BUILTIN_RULES: Record<Builtin, OperatorRule> = {
  text: {
    needs: "a number, a Boolean, a Date, an enum or Text",
    result: (type) => [TEXT, INT, FLOAT, BOOLEAN, DATE].includes(type) ? TEXT : undefined,
  },
  date: { needs: "Text", result: (type) => type === TEXT ? DATE : undefined },
  some: { needs: "a value", result: optionalOf },
  sum: { needs: "a list of numbers", result: (list) => [INT, FLOAT].find((type) => fits(list, listOf(type))) },
  sort: {
    needs: "a list of numbers or of Text",
    result: (list) => [INT, FLOAT, TEXT, NOTHING].includes(itemOf(list) ?? "") ? list : undefined,
  },
  concat: { needs: "two lists of one type", result: (a, b) => itemOf(a) && itemOf(b) && unify(a, b) },
  join: {
    needs: "a List of Text and a Text",
    result: (list, separator) => fits(list, listOf(TEXT)) && separator === TEXT ? TEXT : undefined,
  },
  length: { needs: "Text or a list", result: (type) => type === TEXT || itemOf(type) ? INT : undefined },
  contains: {
    needs: "two Texts, or a list and one of its items",
    result: (whole, part) =>
      whole === TEXT ? onTexts(BOOLEAN).result(part) : itemOf(whole) && equality.result(part, itemOf(whole)!),
  },
  starts_with: onTexts(BOOLEAN),
  ends_with: onTexts(BOOLEAN),
  lower: onTexts(TEXT),
  upper: onTexts(TEXT),
  trim: onTexts(TEXT),
  split: onTexts(listOf(TEXT)),
  replace: onTexts(TEXT),
  min: extreme,
  max: extreme,
  round: {
    needs: "a number, and an Int of decimals",
    result: (number, decimals?: TypeRef) => {
      if (!isNumber(number)) return undefined;
      return decimals === undefined ? INT : decimals === INT ? number : undefined;
    },
  },
  format_cents: { needs: "an Int", result: (type) => type === INT ? TEXT : undefined },
  int: { needs: "a number or Text", result: (type) => isNumber(type) || type === TEXT ? INT : undefined },
  range: { needs: "Ints", result: (...types) => types.every((type) => type === INT) ? listOf(INT) : undefined },
  first: {
    needs: "a list that may have items",
    result: (list) => (itemOf(list) ?? NOTHING) === NOTHING ? undefined : optionalOf(itemOf(list)!),
  },
  unique: { needs: "a list", result: (list) => itemOf(list) && itemOf(list) !== UNTYPED ? list : undefined },
};

/** The likeliest way to fix an operation that does not work on these types. */
export function operandHelp(operation: string, types: TypeRef[]): string {
  if (types.includes(UNTYPED)) return "add gives to the declaration that this comes from";
  if (types.includes(JSON_TYPE)) return "a Json is opaque: it can only be passed on, or compared with another";
  if (types.some(presentOf)) return "open the Optional first: if present value as name";
  if ((operation === "+" || operation === "++") && types.every(itemOf)) return "join lists with concat(a, b)";
  if (operation === "+" && types.includes(TEXT)) return "join Text with ++, and convert other values with text(value)";
  if (operation === "++") return "convert it with text(value)";
  if (operation === "join") return "convert the items: [text(item) for item in items]";
  if (operation === "not") return "not applies to the value right after it: write not (a == b)";
  if (operation === "//") return "/ divides any numbers";
  if (operation === "text") return "convert one field or one item at a time";
  return "change the operand; only Int converts by itself, to Float";
}

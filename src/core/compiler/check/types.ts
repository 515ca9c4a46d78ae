import type { TypeRef } from "../../air/model.ts";
import {
  BOOLEAN,
  DATE,
  FLOAT,
  formatType,
  INT,
  itemOf,
  JSON_TYPE,
  listOf,
  optionalOf,
  presentOf,
  TEXT,
} from "../../air/refs.ts";

/** The type of an expression that has an error. It fits anywhere, so that one mistake causes only one message. */
export const UNKNOWN = "unknown";

/** The item type of `[]`. No value has this type, so `[]` fits any list type. */
export const NOTHING = "nothing";

/** The result type of a declaration that has no `gives`. Such a value can be passed on, but not inspected. */
export const UNTYPED = "untyped";

export function isUnknown(type: TypeRef): boolean {
  return type.endsWith(UNKNOWN) && !type.includes("/");
}

export function isNumber(type: TypeRef): boolean {
  return type === INT || type === FLOAT;
}

/** The narrowest type that holds the values of both, if there is one. */
export function unify(a: TypeRef, b: TypeRef): TypeRef | undefined {
  if (a === b || b === NOTHING) return a;
  if (a === NOTHING) return b;
  if (isUnknown(a) || isUnknown(b)) return UNKNOWN;
  if (isNumber(a) && isNumber(b)) return FLOAT;
  const item = itemOf(a) && itemOf(b) && unify(itemOf(a)!, itemOf(b)!);
  if (item) return listOf(item);
  const value = presentOf(a) && presentOf(b) && unify(presentOf(a)!, presentOf(b)!);
  return value && optionalOf(value);
}

export function fits(given: TypeRef, wanted: TypeRef): boolean {
  const both = unify(given, wanted);
  return both === wanted || both === UNKNOWN;
}

/** A type that an AIR can store. `standIn` replaces `NOTHING` and `UNTYPED`, which exist only in the checker. */
export function storable(type: TypeRef, standIn: TypeRef = TEXT): TypeRef {
  return type.replace(/(?<=^|:)(nothing|untyped)$/, standIn);
}

export function describe(type: TypeRef): string {
  return formatType(type).replace(/List of nothing$/, "an empty list").replace(/\buntyped$/, "a result with no type");
}

/** Advice on converting one type to the other, for an error's help. */
export function conversionHelp(given: TypeRef, wanted: TypeRef): string {
  if (given === UNTYPED) return "add gives to the declaration that this comes from";
  if (presentOf(given) && fits(presentOf(given)!, wanted)) return "open it first: if present value as name";
  if (presentOf(wanted) && fits(given, presentOf(wanted)!)) return "wrap it: some(value)";
  if (itemOf(wanted) && fits(given, itemOf(wanted)!)) return "put it in a list: [value]";
  if (wanted === JSON_TYPE) return "convert it: json(value)";
  if (given === JSON_TYPE) return "a Json is opaque: declare its real type where it enters the program";
  if (given === FLOAT && wanted === INT) return "a Float never narrows to an Int; // divides Ints to an Int";
  if (wanted === TEXT && [INT, FLOAT, BOOLEAN, DATE].includes(given)) return "convert it: text(value)";
  if (given === TEXT && wanted === DATE) return "convert it: date(value)";
  if (describe(given) === describe(wanted)) return `${given} and ${wanted} are different types with one name`;
  return `put a value of type ${describe(wanted)} here`;
}

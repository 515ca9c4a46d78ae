import { isObject } from "./is_object.ts";
import { isLongInteger, nearestDouble } from "./long_integer.ts";

/** A value with each long integer rounded, for a reader whose numbers are all doubles. */
export function withDoubles(value: unknown): unknown {
  if (isLongInteger(value)) return nearestDouble(value);
  if (Array.isArray(value)) return value.map(withDoubles);
  return isObject(value)
    ? Object.fromEntries(Object.entries(value).map(([key, each]) => [key, withDoubles(each)]))
    : value;
}

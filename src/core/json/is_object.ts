import { isLongInteger } from "./long_integer.ts";

/** Whether `value` is what JSON calls an object: not null, an array or a long integer. */
export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isLongInteger(value);
}

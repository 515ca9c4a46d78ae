import { MAX_NESTING } from "../limits.ts";

/** Checks the nesting of a value that came from `JSON.parse`, which has no depth limit of its own. */
export function isTooDeep(value: unknown, depth = 0): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth >= MAX_NESTING || Object.values(value).some((part) => isTooDeep(part, depth + 1));
}

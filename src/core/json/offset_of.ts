import type { JsonPath } from "./path.ts";
import { type JsonSource, walkJson } from "./walk.ts";

const FOUND = new Error("the walk has gone far enough");

/**
 * The offset in `text` of the value at `path` (or of its key). If there is no such value, it is the offset of the
 * nearest enclosing one. No value is built, so this is safe on a very large text.
 */
export function offsetOf(text: string, source: JsonSource, path: JsonPath, part: "key" | "value"): number {
  /** The last key or index seen in each open container. */
  const steps: (string | number)[] = [];
  /** How many of the open containers lie on the path. */
  let onPath = 0;
  let keyOffset = 0;
  let offset = 0;

  function meet(valueOffset: number, isContainer: boolean): void {
    const depth = steps.length;
    if (typeof steps[depth - 1] === "number") (steps[depth - 1] as number)++;
    if (depth !== onPath || (depth > 0 && steps[depth - 1] !== path[depth - 1])) return;
    offset = part === "key" && typeof steps[depth - 1] === "string" ? keyOffset : valueOffset;
    if (depth === path.length || !isContainer) throw FOUND;
    onPath++;
  }

  try {
    walkJson(text, source, {
      open(container, at): void {
        meet(at, true);
        steps.push(Array.isArray(container) ? -1 : "");
      },
      key(name, at): void {
        steps[steps.length - 1] = name;
        keyOffset = at;
      },
      literal: (_, at) => meet(at, false),
      close(): void {
        if (steps.length === onPath) throw FOUND;
        steps.pop();
      },
    });
  } catch (thrown) {
    if (thrown !== FOUND) throw thrown;
  }
  return offset;
}

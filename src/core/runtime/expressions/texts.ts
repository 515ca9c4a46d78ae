import { countCodePoints } from "../../air/broken_constraint.ts";
import type { Node, Value } from "../../air/model.ts";
import { MAX_VALUE_ITEMS } from "../../limits.ts";
import { asText } from "./operands.ts";
import { checkItemCount, checkTextLength } from "./weigh.ts";

// Each of these checks the size of its result before it spends the memory.

export function join(items: Value[], separator: string, node: Node): string {
  const length = items.reduce<number>((total, item) => total + asText(item, node).length + separator.length, 0);
  checkTextLength(length - separator.length, node);
  return items.join(separator);
}

/** An empty separator gives the code points. */
export function split(text: string, separator: string, node: Node): string[] {
  if (separator === "") {
    checkItemCount(countCodePoints(text), node);
    return [...text];
  }
  const parts = text.split(separator, MAX_VALUE_ITEMS + 1);
  checkItemCount(parts.length, node);
  return parts;
}

/** Replaces every occurrence. Both texts are literal, and an empty `old` matches nothing. */
export function replace(text: string, old: string, replacement: string, node: Node): string {
  return old === "" ? text : join(split(text, old, node), replacement, node);
}

/** JavaScript's own order is by UTF-16 unit, which puts an emoji before U+FF21. */
export function byCodePoint(a: string, b: string): number {
  let index = 0;
  while (index < a.length && a.charCodeAt(index) === b.charCodeAt(index)) index++;
  return (a.codePointAt(index) ?? -1) - (b.codePointAt(index) ?? -1);
}

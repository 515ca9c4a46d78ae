import type { Code } from "../../errors/codes.ts";
import type { Report } from "../report.ts";
import type { Token } from "../syntax/scanner.ts";

/** Maps each name to the first item that has it, and reports each duplicate under `code`. */
export function distinct<Item extends Token | { name: Token }>(
  items: readonly Item[],
  code: Code,
  report: Report,
): Map<string, Item> {
  const firsts = new Map<string, Item>();
  for (const item of items) {
    const name: Token = "name" in item ? item.name : item;
    if (firsts.has(name.text)) report.error(name, code, `${name.text} is given twice`, "keep only one");
    else firsts.set(name.text, item);
  }
  return firsts;
}

import { printableLine } from "../../../core/errors/printable.ts";

/** Text that is already HTML. Only this file makes any, so whatever else reaches a page is escaped on the way in. */
class Markup {
  constructor(readonly source: string) {}
}

export type { Markup };

type Hole = Markup | Markup[] | string | number | undefined;

/** A template tag that escapes its interpolated values, for use in an element or in a quoted attribute. */
export function markup(parts: TemplateStringsArray, ...holes: Hole[]): Markup {
  return new Markup(String.raw({ raw: parts }, ...holes.map(fill)));
}

/** For rules that Touba wrote itself: nothing is escaped inside a style element. */
export function styleElement(rules: string): Markup {
  return new Markup(`<style>${rules}</style>`);
}

function fill(hole: Hole): string {
  if (Array.isArray(hole)) return hole.map(fill).join("\n");
  if (hole instanceof Markup) return hole.source;
  if (typeof hole === "number") return `${Number(hole.toFixed(2))}`;
  return printableLine(hole ?? "").replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

import { escapeAt, skipLineBreak } from "./escapes.ts";
import type { Needle } from "./needles.ts";

/** Where `needle` ends if it starts at `start`, with each character written as itself or as an escape. */
export function matchEnd(needle: Needle, text: string, start: number): number | undefined {
  return matchFrom(needle, 0, text, start);
}

function matchFrom(needle: Needle, index: number, text: string, at: number, forks?: Set<number>): number | undefined {
  while (index < needle.form.length) {
    if (needle.kind !== "plain" && index > 0) at = skipLineBreak(text, at);
    if (at >= text.length) return undefined;
    const isLiteral = isNext(needle, index, text.charCodeAt(at));
    const escape = escapeAt(text, at);
    if (escape !== undefined && isNext(needle, index, escape.code)) {
      if (!isLiteral) {
        index += escape.code > 0xffff ? 2 : 1;
        at = escape.end;
        continue;
      }
      // `%25` and `\\` can be read literally or as escapes. Each fork is tried only once, to avoid exponential time.
      const fork = at * needle.form.length + index;
      if (forks?.has(fork)) return undefined;
      const end = matchFrom(needle, index + 1, text, escape.end, (forks ??= new Set()).add(fork));
      if (end !== undefined) return end;
    }
    if (!isLiteral) return undefined;
    index++;
    at++;
  }
  return at;
}

function isNext({ kind, form }: Needle, index: number, code: number): boolean {
  if (code > 0xffff) return code === form.codePointAt(index);
  const isCapitalHexDigit = kind === "hex" && code >= 0x41 && code <= 0x46;
  return (isCapitalHexDigit ? code + 0x20 : code) === form.charCodeAt(index);
}

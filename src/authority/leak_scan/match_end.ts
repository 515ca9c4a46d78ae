import { escapeAt, skipLineBreak } from "./escapes.ts";
import type { Needle } from "./needles.ts";

/** Where `needle` ends if it starts at `start`, with each unit written as itself or as an escape. */
export function matchEnd(needle: Needle, bytes: Uint8Array, start: number): number | undefined {
  return matchFrom(needle, 0, bytes, start);
}

function matchFrom(
  needle: Needle,
  index: number,
  bytes: Uint8Array,
  at: number,
  forks?: Set<number>,
): number | undefined {
  const { kind, units } = needle;
  for (; index < units.length; index++) {
    if (kind !== "text" && index > 0) at = skipLineBreak(bytes, at);
    const isLiteral = isUnit(needle, index, bytes[at]);
    const escape = escapeAt(bytes, at);
    if (escape === undefined || !isUnit(needle, index, escape.unit)) {
      if (!isLiteral) return undefined;
      at++;
    } else if (!isLiteral) {
      at = escape.end;
    } else {
      // `%25` and `\\` read two ways. No fork is tried twice, or a run of them would take exponential time.
      const fork = at * units.length + index;
      if (forks?.has(fork)) return undefined;
      const end = matchFrom(needle, index + 1, bytes, escape.end, (forks ??= new Set()).add(fork));
      if (end !== undefined) return end;
      at++;
    }
  }
  return at;
}

function isUnit({ kind, units }: Needle, index: number, unit: number | undefined): boolean {
  const isCapitalHexDigit = kind === "hex" && unit !== undefined && unit >= 0x41 && unit <= 0x46;
  return (isCapitalHexDigit ? unit + 0x20 : unit) === units[index];
}

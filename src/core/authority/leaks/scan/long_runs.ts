export type Range = [start: number, end: number];

/** For each character code below 256, whether `pattern` matches it. */
export function tableOf(pattern: RegExp): Uint8Array {
  return Uint8Array.from({ length: 256 }, (_, code) => Number(pattern.test(String.fromCharCode(code))));
}

/** The codes that any form of a secret can hold: printable ASCII, the space round a line break, and the secret's own. */
export function textTable(own: Iterable<number>): Uint8Array {
  const table = tableOf(/[ -~\t\r\n]/);
  for (const code of own) table[code] = 1;
  return table;
}

/**
 * Finds the runs of at least `least` codes that are all in `table`. It tests each window from its far end, and so skips
 * most other text.
 */
export function longRuns(codes: string | Uint8Array, [from, to]: Range, table: Uint8Array, least: number): Range[] {
  const runs: Range[] = [];
  for (let start = from; start + least <= to;) {
    let at = start + least - 1;
    while (at >= start && isIn(table, codes, at)) at--;
    if (at < start) {
      at = start + least;
      while (at < to && isIn(table, codes, at)) at++;
      runs.push([start, at]);
    }
    start = at + 1;
  }
  return runs;
}

function isIn(table: Uint8Array, codes: string | Uint8Array, at: number): boolean {
  const code = typeof codes === "string" ? codes.charCodeAt(at) : codes[at]!;
  return code < table.length && table[code] === 1;
}

/** What an escape stands for, and the offset just past it. */
export interface Escape {
  unit: number;
  end: number;
}

const code = (character: string): number => character.charCodeAt(0);
const [PERCENT, BACKSLASH, PLUS, SPACE, TAB, CR, LF, U] = [..."%\\+ \t\r\nu"].map(code);

const JSON_ESCAPES = new Map([...'"\\/bfnrt'].map((letter) => [code(letter), code(JSON.parse(`"\\${letter}"`))]));

const HEX_DIGITS = Int8Array.from({ length: 256 }, (_, byte) => {
  return "0123456789abcdef".indexOf(String.fromCharCode(byte).toLowerCase());
});

/** Reads `%2F`, `+`, `\/` or `\u002f`, if one starts at `at`. */
export function escapeAt(bytes: Uint8Array, at: number): Escape | undefined {
  const first = bytes[at];
  if (first === PERCENT) return hexEscape(bytes, at + 1, at + 3);
  if (first === PLUS) return { unit: SPACE!, end: at + 1 };
  if (first !== BACKSLASH) return undefined;
  if (bytes[at + 1] === U) return hexEscape(bytes, at + 2, at + 6);
  const unit = JSON_ESCAPES.get(bytes[at + 1]!);
  return unit === undefined ? undefined : { unit, end: at + 2 };
}

/** The offset past one line break, escaped or not, and the indentation after it; `at` itself if there is none. */
export function skipLineBreak(bytes: Uint8Array, at: number): number {
  let end = skipUnit(bytes, skipUnit(bytes, at, CR!), LF!);
  if (end > at) {
    while (bytes[end] === SPACE || bytes[end] === TAB) end++;
  }
  return end;
}

function skipUnit(bytes: Uint8Array, at: number, unit: number): number {
  if (bytes[at] === unit) return at + 1;
  const escape = escapeAt(bytes, at);
  return escape?.unit === unit ? escape.end : at;
}

function hexEscape(bytes: Uint8Array, start: number, end: number): Escape | undefined {
  if (end > bytes.length) return undefined;
  let unit = 0;
  for (let at = start; at < end; at++) {
    const digit = HEX_DIGITS[bytes[at]!]!;
    if (digit < 0) return undefined;
    unit = unit * 16 + digit;
  }
  return { unit, end };
}

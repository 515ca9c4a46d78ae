/** The code point or UTF-16 unit that an escape stands for, and the offset just past it. */
export interface Escape {
  code: number;
  end: number;
}

const codeOf = (character: string): number => character.charCodeAt(0);
const [PERCENT, BACKSLASH, PLUS, SPACE, TAB, CR, LF] = [..."%\\+ \t\r\n"].map(codeOf);

const JSON_ESCAPES = new Map([...'"\\/bfnrt'].map((letter) => [letter, codeOf(JSON.parse(`"\\${letter}"`))]));

const HEX_DIGITS = Int8Array.from({ length: 128 }, (_, code) => {
  return "0123456789abcdef".indexOf(String.fromCharCode(code).toLowerCase());
});

/** Reads `%2F`, `%C3%A9`, `+`, `\/` or `\u002f`, if one starts at `at`. */
export function escapeAt(text: string, at: number): Escape | undefined {
  const first = text.charCodeAt(at);
  if (first === PERCENT) return percentEscape(text, at);
  if (first === PLUS) return { code: SPACE!, end: at + 1 };
  if (first !== BACKSLASH) return undefined;
  const isUnicode = text[at + 1] === "u";
  const code = isUnicode ? hexAt(text, at + 2, 4) : JSON_ESCAPES.get(text[at + 1]!) ?? -1;
  return code < 0 ? undefined : { code, end: at + (isUnicode ? 6 : 2) };
}

/** A pattern for the `%XX` that may begin an escape of one of these characters. */
export function percentEscapesOf(characters: string): RegExp {
  const byteOf = (code: number): string => code < 0x80 ? code.toString(16).padStart(2, "0") : "[c-f].";
  return new RegExp(`%(?:${[...new Set([...new Set(characters)].map(codeOf).map(byteOf))].join("|")})`, "gi");
}

/** The offset past one line break, escaped or not, and the indentation after it; `at` itself if there is none. */
export function skipLineBreak(text: string, at: number): number {
  let end = skip(text, skip(text, at, CR!), LF!);
  if (end > at) {
    while (text.charCodeAt(end) === SPACE || text.charCodeAt(end) === TAB) end++;
  }
  return end;
}

function skip(text: string, at: number, code: number): number {
  if (text.charCodeAt(at) === code) return at + 1;
  const escape = escapeAt(text, at);
  return escape?.code === code ? escape.end : at;
}

/** Decodes by hand, because `decodeURIComponent` throws on each stray `%`, and a text can be full of them. */
function percentEscape(text: string, at: number): Escape | undefined {
  const lead = hexAt(text, at + 1, 2);
  if (lead < 0x80) return lead < 0 ? undefined : { code: lead, end: at + 3 };
  const length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  const end = at + 3 * length;
  let code = lead & 0x7f >> length;
  for (let next = at + 3; next < end; next += 3) {
    const byte = text.charCodeAt(next) === PERCENT ? hexAt(text, next + 1, 2) : -1;
    if (byte < 0x80) return undefined;
    code = code << 6 | byte & 0x3f;
  }
  return { code, end };
}

/** The number that these hex digits stand for, or -1. */
function hexAt(text: string, start: number, digits: number): number {
  if (start + digits > text.length) return -1;
  let value = 0;
  for (let at = start; at < start + digits; at++) {
    const digit = HEX_DIGITS[text.charCodeAt(at)] ?? -1;
    if (digit < 0) return -1;
    value = value * 16 + digit;
  }
  return value;
}

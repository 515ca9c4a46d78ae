/** Control characters other than tab and newline, line separators, and the marks that reorder text on screen. */
const UNPRINTABLE = /(?![\t\n])[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

/** Escapes the characters that a terminal would interpret instead of displaying. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** As `printable`, but also escapes newlines, so that the text cannot fake another line of output. */
export function printableLine(text: string): string {
  return printable(text).replaceAll("\n", "\\n");
}

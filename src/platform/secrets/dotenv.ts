import { parseEnv } from "node:util";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { placeAt } from "../../core/json/walk.ts";
import { readSecretsText } from "./read_secrets_text.ts";

/** Each variable's value, or the error to throw if that variable is ever asked for. */
export type DotenvValues = Map<string, string | ToubaError>;

/** A blank line, a comment, or an assignment whose value is quoted (over any number of lines) or bare. */
const STATEMENT = new RegExp(
  String.raw`[ \t]*(?:(?:#[^\n]*)?|(?:export[ \t]+)?(?<name>[^\s=#]+)[ \t]*=(?<gap>[ \t]*)` +
    String.raw`(?:(?<quoted>"(?:[^"\\]|\\[^])*"|'[^']*'|\x60[^\x60]*\x60)[ \t]*(?:#[^\n]*)?|(?<bare>[^\n]*)))(?:\n|$)`,
  "y",
);

/**
 * The variables of a dotenv file, or `undefined` if it does not exist.
 *
 * `parseEnv` never fails: it skips what it cannot read, cuts a value at `#`, and after `A= ` takes the next line for
 * the value. So the file is first split into statements, and only one that reads the same in every tool is handed to
 * it.
 */
export function readDotenv(file: string): DotenvValues | undefined {
  const text = readSecretsText(file)?.replace(/\r\n?/g, "\n");
  if (text === undefined) return undefined;
  const fault = (offset: number, message: string, help: string): ToubaError =>
    new ToubaError("InvalidSecretsFile", `${file} has ${message}`, { help, place: placeAt(file, text, offset) });

  const values: DotenvValues = new Map();
  for (let start = 0; start < text.length; start = STATEMENT.lastIndex) {
    STATEMENT.lastIndex = start;
    const statement = STATEMENT.exec(text);
    if (!statement) {
      throw fault(start, "a line that is not NAME=value", "start a comment with #, and quote a value of several lines");
    }
    const { name, gap = "", quoted, bare = "" } = statement.groups!;
    if (name === undefined) continue;
    const at = text.indexOf("=", start) + 1 + gap.length;
    if (/^["'`]/.test(bare)) {
      throw fault(at, "a quoted value that is not closed, or has text after it", "end the value with its quote");
    }
    const written = quoted ?? (gap + bare).split(/[ \t]#/, 1)[0]!;
    const value = parseEnv(`VALUE=${written.trim()}`).VALUE ?? "";
    const earlier = values.get(name);
    const ambiguity = earlier !== undefined && earlier !== value
      ? SET_TWICE
      : ambiguityOf(written, quoted !== undefined);
    values.set(name, ambiguity ? fault(at, ...ambiguity) : value);
  }
  return values;
}

type Ambiguity = [message: string, help: string];

const SET_TWICE: Ambiguity = ["two values for one variable", "keep one of the two"];

/** Why other tools, or whoever typed it, could mean another value than the one that `parseEnv` gives. */
function ambiguityOf(written: string, isQuoted: boolean): Ambiguity | undefined {
  if (isQuoted) {
    if (!/^"[^]*\\["\\]/.test(written)) return undefined;
    return ["a backslash escape that tools read differently", "put the value in single quotes, with no escapes"];
  }
  if (written.includes("#")) {
    return ["a # inside a value that is not quoted", "quote the value, or put a space before # to start a comment"];
  }
  if (/^\s*[‘’“”«]/.test(written)) return ["a value in typographic quotes", 'quote it with straight quotes (")'];
  return undefined;
}

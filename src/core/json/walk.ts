import { printParseErrorCode, visit } from "jsonc-parser";
import type { Code } from "../errors/codes.ts";
import type { Place } from "../errors/diagnostic.ts";
import { ToubaError } from "../errors/touba_error.ts";
import { MAX_NESTING } from "../limits.ts";
import { exactNumber } from "./long_integer.ts";

export interface JsonSource {
  /** How messages name the text: a path, or a flag such as `--inputs-json`. */
  file: string;
  /** The error code for a malformed document. */
  code: Code;
  maxNesting?: number;
  /** The most values to build. The default suits a file that people write; data needs `MAX_VALUE_ITEMS`. */
  maxValues?: number;
  /** Set for a file that may hold a secret anywhere, so that no message quotes even a key. */
  isSecret?: boolean;
  /** Set where a value may be a `LongInteger`. Anywhere else such a number is rounded. */
  keepsLongIntegers?: boolean;
}

export type Container = unknown[] | Record<string, unknown>;

/** Receives the parts of a document in order, each with its offset. `open` is given a new, empty container. */
export interface JsonVisitor {
  open(container: Container, offset: number): void;
  key(name: string, offset: number): void;
  literal(value: unknown, offset: number): void;
  close(): void;
}

const SYNTAX_FAULTS: Record<string, string> = {
  InvalidSymbol: "something that is not JSON",
  InvalidNumberFormat: "a malformed number",
  PropertyNameExpected: "no key where one is due",
  ValueExpected: "no value where one is due",
  ColonExpected: "a missing colon",
  CommaExpected: "a missing comma",
  CloseBraceExpected: "a missing }",
  CloseBracketExpected: "a missing ]",
  EndOfFileExpected: "more text after its end",
  UnexpectedEndOfComment: "a comment that is never closed",
  UnexpectedEndOfString: "a string that is not closed on its line",
  InvalidEscapeCharacter: "an unknown escape (write a backslash as \\\\)",
  InvalidCharacter: "a raw tab or control character in a string",
};

/**
 * Visits JSON that may have comments and trailing commas, without building a value. An error says where the problem is
 * but never quotes the text.
 */
export function walkJson(
  text: string,
  { file, code, maxNesting = MAX_NESTING, keepsLongIntegers }: JsonSource,
  visitor: JsonVisitor,
): void {
  let depth = 0;

  function open(container: Container, offset: number): void {
    if (++depth <= maxNesting) return visitor.open(container, offset);
    throw new ToubaError("NestingTooDeep", `${file} is nested more than ${maxNesting} levels deep`, {
      help: "flatten the data",
      place: placeAt(file, text, offset),
    });
  }

  function close(): void {
    depth--;
    visitor.close();
  }

  visit(text, {
    onObjectBegin: (offset) => open({}, offset),
    onArrayBegin: (offset) => open([], offset),
    onObjectEnd: close,
    onArrayEnd: close,
    onLiteralValue(value, offset, length): void {
      const isExact = keepsLongIntegers && typeof value === "number";
      visitor.literal(isExact ? exactNumber(value, text.slice(offset, offset + length)) : value, offset);
    },
    onObjectProperty: visitor.key,
    onError(error, offset): never {
      const fault = SYNTAX_FAULTS[printParseErrorCode(error)] ?? "a syntax error";
      const message = text.trim() === "" ? `${file} is empty` : `${file} is not valid JSON: it has ${fault}`;
      throw new ToubaError(code, message, { help: syntaxHelp(text[offset] ?? ""), place: placeAt(file, text, offset) });
    },
  }, { allowTrailingComma: true });
}

export function placeAt(file: string, text: string, offset: number): Place {
  let [line, lineStart] = [1, 0];
  for (let index = 0; index < offset; index++) {
    if (text[index] !== "\n" && (text[index] !== "\r" || text[index + 1] === "\n")) continue;
    line++;
    lineStart = index + 1;
  }
  return { file, line, column: offset - lineStart + 1 };
}

function syntaxHelp(character: string): string {
  if (/['‘’“”«»]/.test(character)) return 'write keys and strings in straight double quotes (")';
  if (/\p{Zs}|\p{Cf}/u.test(character)) return "replace the no-break or invisible space there with a plain one";
  if (character === "#") return "start a comment with //";
  return "fix the JSON at that place; keys and strings take double quotes";
}

import { MAX_NESTING } from "../../limits.ts";
import type { Fault, Span, SplitSource } from "../report.ts";
import { characterSlip, TOO_DEEP } from "./slips.ts";

export interface Token extends Span {
  kind: "word" | "number" | "string" | "template" | "symbol" | "comment" | "invalid";
  /** As written. */
  text: string;
  /** A string's decoded text; a template's texts and holes, each hole ending with its `}`. */
  parts?: (string | Token[])[];
  /** Why the token is invalid. It is reported only if the parser reads its line. */
  fault?: Fault;
  /** Set by the parser for the formatter: no space follows this sign or this name of a builtin. */
  clings?: true;
}

/** Names are limited because they end up in refs and in file names. */
export const MAX_NAME_LENGTH = 200;

const WORD = /[\p{L}_][\p{L}\p{M}\p{N}_]*/uy;
const NUMBER = /\d\w*(?:\.(?!\.)\w*)?|\.\d+/y;
const SYMBOL = /[=!]==?|<[=>]|>=|\+[+=]|\/[/*]|\.\.|&&|\|\||[-=]>|\*\*|[-+*/%<>=!()[\]{},.:;?]/y;
const ESCAPE = /\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})/y;
const PLAIN_TEXT = /(?:[^"\\{}\p{Cc}]|\t){1,4096}/uy;

/** Cuts one line into tokens. No token spans lines, so a fault in one never spoils the next. */
export class Scanner {
  readonly #text: string;
  #index = 0;

  constructor(private readonly source: SplitSource, private readonly line: number) {
    this.#text = source.lines[line - 1]!;
  }

  /** The next token, or nothing at the end of the line. `depth` counts the templates around it. */
  next(depth = 0): Token | undefined {
    const text = this.#text;
    while (text[this.#index] === " " || text[this.#index] === "\t") this.#index++;
    const start = this.#index;
    if (start >= text.length) return undefined;
    if (text[start] === "#") {
      this.#index = text.length;
      return this.#token("comment", start);
    }
    if (text[start] === '"') return this.#quoted("string", depth);
    if (text.startsWith('f"', start)) return this.#quoted("template", depth);
    if (this.#match(WORD)) return this.#word(start);
    if (this.#match(NUMBER)) return this.#number(start);
    if (this.#match(SYMBOL)) return this.#token("symbol", start);
    const character = String.fromCodePoint(text.codePointAt(start)!);
    return this.#invalid(start, character.length, "SyntaxError", ...characterSlip(character));
  }

  #word(start: number): Token {
    const token = this.#token("word", start);
    if (token.length > MAX_NAME_LENGTH) {
      const message = `a name has at most ${MAX_NAME_LENGTH} characters`;
      return this.#invalid(start, token.length, "SyntaxError", message, "shorten it");
    }
    if (/^\w+$/.test(token.text)) return token;
    const plain = token.text.normalize("NFD").replace(/\p{M}/gu, "");
    const help = /^\w+$/.test(plain) ? `write ${plain}` : "any character may appear in a string or a comment";
    return this.#invalid(start, token.length, "SyntaxError", "a name holds only ASCII letters, digits and _", help);
  }

  #number(start: number): Token {
    const token = this.#token("number", start);
    if (/^\d+(\.\d+)?$/.test(token.text)) return token;
    const message = "a number is digits, and a Float has digits on both sides of its dot";
    return this.#invalid(start, token.length, "SyntaxError", message, "write it like 1000, 0.5 or 2.0");
  }

  #quoted(kind: "string" | "template", depth: number): Token {
    const start = this.#index;
    if (depth > MAX_NESTING) return this.#invalid(start, 2, ...TOO_DEEP);
    this.#index += kind === "template" ? 2 : 1;
    const parts: (string | Token[])[] = [];
    let piece = "";
    for (let here = this.#index; this.#text[here] !== '"'; here = this.#index) {
      const character = this.#text[here];
      if (this.#match(PLAIN_TEXT)) piece += this.#text.slice(here, this.#index);
      else if (this.#match(ESCAPE)) piece += JSON.parse(`"${this.#text.slice(here, this.#index)}"`);
      else if (character !== "{" && character !== "}") return this.#badText(start);
      else if (kind === "string" || this.#text[here + 1] === character) {
        piece += character;
        this.#index += kind === "string" ? 1 : 2;
      } else {
        const hole = this.#hole(depth);
        if (!Array.isArray(hole)) return hole;
        parts.push(piece, hole);
        piece = "";
      }
    }
    this.#index++;
    parts.push(piece);
    if (parts.every((part) => typeof part !== "string" || part.isWellFormed())) {
      return { ...this.#token(kind, start), parts: parts.filter((part) => part !== "") };
    }
    const message = "this string holds half of a surrogate pair";
    return this.#invalid(start, this.#index - start, "SyntaxError", message, "write the character itself");
  }

  /** The tokens between a template's braces, or the invalid token that says why there are none. */
  #hole(depth: number): Token[] | Token {
    const start = this.#index++;
    const tokens: Token[] = [];
    for (let open = this.#text[start] === "{" ? 1 : 0; open > 0;) {
      const token = this.next(depth + 1);
      if (token?.fault?.[0] === "NestingTooDeep") return token;
      if (token === undefined || token.kind === "invalid") break;
      tokens.push(token);
      if (token.text === "{") open++;
      else if (token.text === "}" && --open === 0) return tokens;
    }
    const help = 'a hole is an expression between braces, as in f"Hello {name}"; write {{ or }} for a brace itself';
    return this.#invalid(start, 1, "SyntaxError", "this brace does not enclose an expression", help);
  }

  #badText(start: number): Token {
    const here = this.#index;
    if (here >= this.#text.length) {
      const help = 'end it with a straight " on the same line; a line break is written \\n';
      return this.#invalid(start, here - start, "SyntaxError", "this string is never closed", help);
    }
    if (this.#text[here] !== "\\") {
      return this.#invalid(here, 1, "SyntaxError", "a string holds a control character", "write it as \\uXXXX");
    }
    const help = 'write \\\\ for a backslash; the others are \\" \\/ \\b \\f \\n \\r \\t and \\uXXXX';
    return this.#invalid(here, 2, "SyntaxError", "this is not an escape", help);
  }

  #match(pattern: RegExp): boolean {
    pattern.lastIndex = this.#index;
    if (!pattern.test(this.#text)) return false;
    this.#index = pattern.lastIndex;
    return true;
  }

  #token(kind: Token["kind"], start: number): Token {
    const text = this.#text.slice(start, this.#index);
    return { kind, text, source: this.source, line: this.line, column: start + 1, length: text.length };
  }

  /** An invalid token ends its line, since what follows it cannot be scanned reliably. */
  #invalid(start: number, length: number, ...fault: Fault): Token {
    this.#index = this.#text.length;
    return { kind: "invalid", text: "", source: this.source, line: this.line, column: start + 1, length, fault };
  }
}

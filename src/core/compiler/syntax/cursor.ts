import { MAX_NESTING } from "../../limits.ts";
import { type Fault, type Report, type Span, spanning } from "../report.ts";
import { isOneOf, listed } from "../wording.ts";
import type { Line } from "./outline.ts";
import type { Token } from "./scanner.ts";
import { TOKEN_SLIPS, TOO_DEEP } from "./slips.ts";

const TWO_OF_A_KIND = /^([a-z]\w* [a-z]|[A-Z]\w* [A-Z])/;

export interface ParseContext {
  report: Report;
  /** The words on lines that could not be parsed. The checker does not report them as unknown or missing. */
  unread: Set<string>;
}

/** Thrown to stop parsing a line, after its error has been reported. */
class Unreadable extends Error {}

/** Parses each line with `parse`, which must use all of it. A line that fails is left out, with its block. */
export function parseLines<T>(lines: Line[], reading: ParseContext, parse: (cursor: Cursor) => T): T[] {
  const parsed: T[] = [];
  for (const line of lines) {
    const cursor = new Cursor(line, reading);
    cursor.recover(() => {
      parsed.push(parse(cursor));
      cursor.finish();
    }, () => markUnread(line, reading.unread));
  }
  return parsed;
}

function markUnread({ tokens, children }: Line, unread: Set<string>): void {
  for (const token of tokens) unread.add(token.text);
  for (const child of children) markUnread(child, unread);
}

/** A place in one line. `maybe…` takes a token if it is there, and `expect…` fails the line if it is not. */
export class Cursor {
  #index = 0;
  #depth: number;
  #blockIsTaken = false;

  constructor(private readonly line: Line, readonly reading: ParseContext) {
    this.#depth = line.depth;
  }

  get previous(): Token {
    return this.line.tokens[Math.max(0, this.#index - 1)]!;
  }

  peek(ahead = 0): Token | undefined {
    return this.line.tokens[this.#index + ahead];
  }

  sees(text: string, ahead = 0): boolean {
    return this.peek(ahead)?.text === text;
  }

  next(): Token {
    return this.line.tokens[this.#index++]!;
  }

  maybe(text: string): Token | undefined {
    return this.sees(text) ? this.next() : undefined;
  }

  expect(text: string, help: string): Token {
    return this.maybe(text) ?? this.unexpected(`\`${text}\``, help);
  }

  expectKind(kind: Token["kind"], what: string, help: string): Token {
    return this.peek()?.kind === kind ? this.next() : this.unexpected(what, help);
  }

  expectOneOf<const Word extends string>(words: readonly Word[], what: string, slip?: string): Word {
    const { text = "" } = this.peek() ?? {};
    if (!isOneOf(words, text)) {
      this.unexpected(what, slip ?? this.reading.report.suggest(text, words) ?? `write ${listed(words)}`);
    }
    this.next();
    return text;
  }

  /** The name of a declaration. */
  expectCapitalised(what: string, help: string): Token {
    const name = this.expectKind("word", what, help);
    if (/^[A-Z]/.test(name.text)) return name;
    const fixed = name.text.replace(/(?:^_*|_+)(.)/g, (_, letter: string) => letter.toUpperCase());
    return this.fail(name, "SyntaxError", `${what} starts with a capital letter`, `write ${fixed}`);
  }

  /** The name of a field, a member or a part of a module. */
  expectLowerCase(what: string, help: string): Token {
    const name = this.expectKind("word", what, help);
    if (!/^[A-Z]/.test(name.text)) return name;
    const fixed = name.text.replace(/(?<=[a-z\d])[A-Z]/g, "_$&").toLowerCase();
    return this.fail(name, "SyntaxError", `${what} starts with a lower-case letter`, `write ${fixed}`);
  }

  /** A new name for a value. */
  expectLocal(help: string): Token {
    const name = this.expectLowerCase("a value's name", help);
    if (name.text !== "true" && name.text !== "false") return name;
    return this.fail(name, "SyntaxError", `${name.text} is a value, and cannot be a name`, "choose another name");
  }

  commaSeparated<T>(parse: () => T): T[] {
    const items = [parse()];
    while (this.maybe(",")) items.push(parse());
    const pair = `${this.previous.text} ${this.peek()?.text ?? ""}`;
    if (TWO_OF_A_KIND.test(pair)) this.unexpected("`,`", "separate them with commas");
    return items;
  }

  /** Parses one level further in. */
  nested<T>(parse: () => T): T {
    if (++this.#depth > MAX_NESTING) this.fail(this.previous, ...TOO_DEEP);
    const parsed = parse();
    this.#depth--;
    return parsed;
  }

  /** A cursor over the tokens of a template's `{…}` hole. */
  inside(tokens: Token[]): Cursor {
    return new Cursor({ ...this.line, tokens, depth: this.#depth }, this.reading);
  }

  /** The span from `first` to the last token taken. */
  since(first: Span): Span {
    return spanning(first, this.previous);
  }

  expectEnd(help?: string): void {
    const token = this.peek();
    if (!token) return;
    if (this.peek(1) || (token.text !== ":" && token.text !== ";")) {
      this.unexpected("the end of the line", help ?? TOKEN_SLIPS.get(token.text) ?? "remove it, or start a new line");
    }
    const name = token.text === ":" ? "colon" : "semicolon";
    const fix = `remove the ${name}: line ends and indents are all the punctuation there is`;
    this.reading.report.error(this.next(), "SyntaxError", `a line does not end with a ${name}`, fix);
  }

  /** Ends the line and parses the lines under it, if any. */
  maybeBlock<T>(parse: (cursor: Cursor) => T, reading: ParseContext = this.reading): T[] {
    this.expectEnd();
    this.#blockIsTaken = true;
    return parseLines(this.line.children, reading, parse);
  }

  expectBlock<T>(what: string, parse: (cursor: Cursor) => T, reading: ParseContext = this.reading): T[] {
    const parsed = this.maybeBlock(parse, reading);
    if (this.line.children.length === 0) {
      const first = this.line.tokens[0]!;
      reading.unread.add(first.text);
      reading.report.error(this.since(first), "SyntaxError", "this block is empty", `indent ${what} under this line`);
    }
    return parsed;
  }

  finish(): void {
    this.expectEnd();
    const [child] = this.line.children;
    if (!child || this.#blockIsTaken) return;
    const message = `this line is indented under \`${this.line.tokens[0]!.text}\`, which takes no block`;
    this.fail(child.tokens[0]!, "SyntaxError", message, "remove the line, or line it up with the one above");
  }

  /** Runs `parse`. If it fails, the rest of the line is skipped and the result comes from `instead`. */
  recover<T>(parse: () => T, instead: () => T): T {
    try {
      return parse();
    } catch (thrown) {
      if (!(thrown instanceof Unreadable)) throw thrown;
      this.#index = this.line.tokens.length;
      // The lines below an unclosed bracket continue the expression, so they must not be reported as a stray block.
      this.#blockIsTaken = true;
      return instead();
    }
  }

  unexpected(expected: string, help: string): never {
    const token = this.peek();
    const { source, line, column, length } = this.previous;
    const span = token ?? { source, line, column: column + length, length: 1 };
    const isValue = token && token.kind !== "word" && token.kind !== "symbol";
    const found = isValue ? `a ${token.kind}` : token ? `\`${token.text}\`` : "the end of the line";
    return this.fail(span, "SyntaxError", `expected ${expected}, found ${found}`, help);
  }

  /** Fails the line. If it has a token that could not be scanned, that is reported instead, as the likelier cause. */
  fail(span: Span, ...fault: Fault): never {
    const invalid = this.line.tokens.find((token) => token.fault);
    this.reading.report.error(invalid ?? span, ...invalid?.fault ?? fault);
    throw new Unreadable();
  }
}

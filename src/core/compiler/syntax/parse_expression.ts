import { BUILTINS, takesCount, usagesOf } from "../../air/builtins.ts";
import { BOOLEAN, FLOAT, INT, TEXT } from "../../air/refs.ts";
import { counted } from "../../counted.ts";
import { isOneOf, listed } from "../wording.ts";
import type { Cursor } from "./cursor.ts";
import { parseType } from "./parse_type.ts";
import type { Token } from "./scanner.ts";
import { BUILTIN_SLIPS, TOKEN_SLIPS } from "./slips.ts";
import type { Expression, ExpressionOf, Iteration, Named } from "./tree.ts";

const COMPARISONS = ["==", "!=", "<", "<=", ">", ">="];

/** The binary operators, from the lowest precedence to the highest. */
const PRECEDENCE = [["or"], ["and"], COMPARISONS, ["+", "-", "++"], ["*", "/", "//", "%"]];

/** Words that continue an expression, and so show that the word before them was a name and not a keyword. */
const CONNECTIVES = ["and", "or", "for", "if", "as"];

/** `json` and `none` are called like built-in functions, but have syntax nodes of their own. */
export const FUNCTIONS = [...BUILTINS, "json", "none"];

export const BUILTINS_HELP = `the built-in functions are ${FUNCTIONS.join(", ")}`;
export const CALL_HELP = "a call is a statement: the name on its own line, and under it `with p as value` and `into x`";

/** Parses the expression that ends a line. After an error in it, the rest of the statement is still checked. */
export function parseLastExpression(cursor: Cursor): Expression {
  const span = cursor.peek() ?? cursor.previous;
  return cursor.recover<Expression>(() => {
    const expression = parseExpression(cursor);
    cursor.expectEnd();
    return expression;
  }, () => ({ kind: "unreadable", span }));
}

export function parseExpression(cursor: Cursor, level = 0): Expression {
  const operators = PRECEDENCE[level];
  if (!operators) return parseOperand(cursor);
  const first = parseExpression(cursor, level + 1);
  const steps: ExpressionOf<"chain">["steps"] = [];
  while (operators.includes(cursor.peek()?.text ?? "")) {
    const operator = cursor.next();
    if (operators === COMPARISONS && steps.length > 0) {
      cursor.fail(operator, "SyntaxError", "comparisons do not chain", "join them with and: a < b and b < c");
    }
    steps.push({ operator, operand: parseExpression(cursor, level + 1) });
  }
  return steps.length === 0 ? first : { kind: "chain", first, steps, span: cursor.since(first.span) };
}

/** An expression with no binary operator outside brackets. */
export function parseOperand(cursor: Cursor): Expression {
  if (!cursor.sees("-") && !(cursor.sees("not") && startsOperand(cursor.peek(1)))) return parseFields(cursor);
  const sign = cursor.next();
  const operator = sign.text as "not" | "-";
  const operand = cursor.nested(() => parseOperand(cursor));
  const span = cursor.since(sign);
  if (operator === "-") {
    sign.clings = true;
    if (operand.kind === "literal" && typeof operand.value === "number") {
      return { ...operand, value: 0 - operand.value, span };
    }
  }
  return { kind: "unary", operator, operand, span };
}

/** Keywords are contextual: `not`, `copy` and `present` are names unless an operand follows them. */
export function startsOperand(token: Token | undefined): boolean {
  if (token === undefined) return false;
  return token.kind === "symbol" ? token.text === "(" || token.text === "[" : !CONNECTIVES.includes(token.text);
}

/** Parses `x in list`. */
export function parseIteration(cursor: Cursor, help: string, parse: (cursor: Cursor) => Expression): Iteration {
  const variable = cursor.expectLocal(help);
  cursor.expect("in", help);
  return { variable, collection: parse(cursor) };
}

/** Parses `name as value`. */
export function parseNamed(cursor: Cursor, help: string, parse = parseLastExpression): Named {
  const name = cursor.expectLowerCase("a name", help);
  cursor.expect("as", help);
  return { name, value: parse(cursor) };
}

/** The decoded text of a string token. */
export function textOf(token: Token): string {
  return token.parts!.join("");
}

function parseFields(cursor: Cursor): Expression {
  const target = parsePrimary(cursor);
  const path: Token[] = [];
  while (cursor.maybe(".")) path.push(cursor.expectKind("word", "a field's name", "write value.field"));
  if (path.length === 0) return target;
  if (cursor.sees("(")) {
    const { text } = cursor.previous;
    const help = isOneOf(BUILTINS, text) ? `write ${listed(usagesOf(text))}` : BUILTIN_SLIPS.get(text) ?? BUILTINS_HELP;
    cursor.fail(cursor.previous, "SyntaxError", "values have no methods", help);
  }
  return { kind: "field", target, path, span: cursor.since(target.span) };
}

function parsePrimary(cursor: Cursor): Expression {
  const token = cursor.peek();
  if (token?.kind === "word") return parseWord(cursor, cursor.next());
  if (token?.kind === "number") return parseNumber(cursor, cursor.next());
  if (token?.kind === "string") return { kind: "literal", value: textOf(token), type: TEXT, span: cursor.next() };
  if (token?.kind === "template") return parseTemplate(cursor, cursor.next());
  if (cursor.maybe("[")) return cursor.nested(() => parseList(cursor));
  if (cursor.maybe("(")) {
    const inner = cursor.nested(() => parseExpression(cursor));
    expectCloser(cursor, ")");
    return inner;
  }
  const help = token?.text === "{"
    ? "a record names its type: record Name { field as value }"
    : TOKEN_SLIPS.get(token?.text ?? "") ?? "write a value or a name; to go on over several lines, use parentheses";
  return cursor.unexpected("an expression", help);
}

function parseNumber(cursor: Cursor, token: Token): Expression {
  const value = Number(token.text);
  const type = token.text.includes(".") ? FLOAT : INT;
  if (type === INT ? Number.isSafeInteger(value) : Number.isFinite(value)) {
    return { kind: "literal", value, type, span: token };
  }
  const message = type === INT ? `an Int is within ±${Number.MAX_SAFE_INTEGER}` : "this is too large for a Float";
  return cursor.fail(token, "InvalidNumericLiteral", message, "keep long identifiers as Text");
}

function parseWord(cursor: Cursor, word: Token): Expression {
  if (word.text === "true" || word.text === "false") {
    return { kind: "literal", value: word.text === "true", type: BOOLEAN, span: word };
  }
  if (word.text === "record" && startsOperand(cursor.peek())) {
    const type = cursor.expectCapitalised("a type", "write: record Name { field as value }");
    return { kind: "record", type, fields: parseRecordFields(cursor), span: cursor.since(word) };
  }
  if (word.text === "copy" && startsOperand(cursor.peek())) {
    const source = cursor.nested(() => parseFields(cursor));
    return { kind: "copy", source, fields: parseRecordFields(cursor), span: cursor.since(word) };
  }
  if (cursor.sees("(")) return parseBuiltin(cursor, word);
  if (cursor.sees("{") && /^[A-Z]/.test(word.text)) {
    const help = `write: record ${word.text} { field as value }`;
    cursor.fail(word, "SyntaxError", "a record starts with the word record", help);
  }
  return { kind: "name", name: word, span: word };
}

function parseBuiltin(cursor: Cursor, word: Token): Expression {
  const name = word.text;
  word.clings = true;
  cursor.next();
  if (name === "none") {
    const type = parseType(cursor);
    expectCloser(cursor, ")");
    return { kind: "none", type, span: cursor.since(word) };
  }
  if (name === "json") {
    const value = cursor.nested(() => parseExpression(cursor));
    expectCloser(cursor, ")");
    return { kind: "json", value, span: cursor.since(word) };
  }
  const values = cursor.nested(() => parseItems(cursor, ")", () => parseExpression(cursor)));
  if (!isOneOf(BUILTINS, name)) return { kind: "unknown_function", name: word, span: cursor.since(word) };
  if (!takesCount(name, values.length)) {
    const message = `${name} does not take ${counted(values.length, "argument")}`;
    cursor.fail(cursor.since(word), "SyntaxError", message, `write ${listed(usagesOf(name))}`);
  }
  return { kind: "builtin", name, arguments: values, span: cursor.since(word) };
}

function parseTemplate(cursor: Cursor, span: Token): Expression {
  const parts = span.parts!.map((part): Expression => {
    if (typeof part === "string") return { kind: "literal", value: part, type: TEXT, span };
    const hole = cursor.inside(part);
    const expression = hole.nested(() => parseExpression(hole));
    hole.expect("}", "a hole holds one expression; write {{ and }} for the braces themselves");
    return expression;
  });
  return { kind: "template", parts, span };
}

function parseList(cursor: Cursor): Expression {
  const opener = cursor.previous;
  if (cursor.maybe("]")) return { kind: "list", items: [], span: cursor.since(opener) };
  const item = parseExpression(cursor);
  if (cursor.maybe("for")) {
    const iteration = parseIteration(cursor, "write [value for item in list]", parseExpression);
    const filter = cursor.maybe("if") ? parseExpression(cursor) : null;
    expectCloser(cursor, "]");
    return { kind: "comprehension", item, ...iteration, filter, span: cursor.since(opener) };
  }
  if (!cursor.maybe(",") && !cursor.sees("]")) expectCloser(cursor, "]");
  const rest = parseItems(cursor, "]", () => parseExpression(cursor));
  return { kind: "list", items: [item, ...rest], span: cursor.since(opener) };
}

function parseRecordFields(cursor: Cursor): Named[] {
  const help = "fields are written { name as value, other as value }";
  cursor.expect("{", help);
  return cursor.nested(() => parseItems(cursor, "}", () => parseNamed(cursor, help, parseExpression)));
}

/** Parses comma-separated items up to and including `closer`. A trailing comma is allowed. */
function parseItems<T>(cursor: Cursor, closer: string, parse: () => T): T[] {
  const items: T[] = [];
  while (cursor.peek() && !cursor.sees(closer)) {
    items.push(parse());
    if (!cursor.maybe(",")) break;
  }
  expectCloser(cursor, closer);
  return items;
}

function expectCloser(cursor: Cursor, closer: string): void {
  cursor.expect(closer, TOKEN_SLIPS.get(cursor.peek()?.text ?? "") ?? "close the bracket, or add the missing comma");
}

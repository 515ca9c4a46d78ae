import { spanning } from "../report.ts";
import { isOneOf } from "../wording.ts";
import type { Cursor } from "./cursor.ts";
import { parseApproval, parseCallDetails, parseDetails, parseParallel } from "./parse_details.ts";
import { CALL_HELP, parseExpression, parseIteration, parseLastExpression, startsOperand } from "./parse_expression.ts";
import { parseType } from "./parse_type.ts";
import type { Token } from "./scanner.ts";
import { STATEMENT_SLIPS, TOKEN_SLIPS } from "./slips.ts";
import type { Binding, Branch, LoopBlock, Statement, StatementOf } from "./tree.ts";

const KEYWORDS = [
  "bind",
  "give",
  "stop",
  "fail",
  "if",
  "match",
  "for",
  "while",
  "next",
  "parallel",
  "wait",
  "now",
  "show",
  "ask",
  "human",
] as const;

const EXAMPLES = { next: "with name as VALUE", fail: 'with code as "Code"', wait: "with ms as 1000" };

/** The statements under the cursor's line. A loop passes `carries`, for the `carry` lines that come before them. */
export function parseStatements(header: Cursor, carries?: Binding[]): Statement[] {
  const statements: Statement[] = [];
  let open: StatementOf<"if"> | undefined;
  header.expectBlock("at least one statement", (cursor) => {
    if (carries && statements.length === 0 && cursor.maybe("carry")) return void carries.push(parseBinding(cursor));
    const above = open;
    open = undefined;
    if (above && cursor.maybe("else")) {
      if (!cursor.maybe("if")) return void (above.otherwise = parseStatements(cursor));
      open = above;
      return void above.branches.push(parseBranch(cursor));
    }
    // The `if` is recorded even when its own line does not parse, so that its `else` is not reported as well.
    if (cursor.sees("if") || cursor.sees("elif")) {
      open = { kind: "if", branches: [], otherwise: null, span: cursor.peek()! };
    }
    if (!cursor.maybe("if")) return void statements.push(parseStatement(cursor));
    statements.push(open!);
    open!.branches.push(parseBranch(cursor));
  });
  return statements;
}

function parseStatement(cursor: Cursor): Statement {
  const span = cursor.peek()!;
  cursor.reading.report.index?.offer(span.text, ["else", "carry"]);
  if (/^[A-Z]/.test(span.text)) return parseCall(cursor, cursor.next());
  if (!isOneOf(KEYWORDS, span.text)) return cursor.unexpected("a statement", helpForStatement(cursor, span));
  cursor.next();
  switch (span.text) {
    case "bind": {
      const binding = parseBinding(cursor);
      return { kind: "bind", ...binding, span: spanning(span, binding.name) };
    }
    case "give":
      return { kind: "give", value: cursor.peek() ? parseLastExpression(cursor) : null, span };
    case "stop":
      return { kind: "stop", span };
    case "match":
      return { kind: "match", subject: parseLastExpression(cursor), cases: parseCases(cursor), span };
    case "for": {
      const iteration = parseIteration(cursor, "write: for item in list", parseLastExpression);
      return { kind: "for", ...iteration, ...parseLoopBlock(cursor), span };
    }
    case "while":
      return { kind: "while", condition: parseLastExpression(cursor), ...parseLoopBlock(cursor), span };
    case "next":
    case "fail":
    case "wait":
      cursor.expectEnd(`put that on the next line, indented: ${EXAMPLES[span.text]}`);
      return { kind: span.text, ...parseDetails(cursor, ["with"]), span };
    case "now":
      cursor.expectEnd("name the time on the next line, indented: into time");
      return { kind: "now", ...parseDetails(cursor, ["into"]), span };
    case "parallel":
      return parseParallel(cursor, span, parseStatements);
    case "show":
      cursor.expectEnd("put the text on the next line, indented: with message as TEXT");
      return { kind: "show", ...parseDetails(cursor, ["with"]), span };
    case "ask":
      cursor.expectEnd("put the question on the next line, indented: with prompt as TEXT");
      return { kind: "ask", ...parseDetails(cursor, ["with", "into"]), span };
    default:
      return parseApproval(cursor, span, parseStatements);
  }
}

function helpForStatement(cursor: Cursor, { text, kind }: Token): string {
  const slip = STATEMENT_SLIPS.get(text) ?? (kind === "symbol" ? TOKEN_SLIPS.get(text) : undefined);
  if (slip) return slip;
  if (cursor.sees("=", 1) || cursor.sees("+=", 1)) {
    return "values never change: bind a new name, or have a loop carry this one and pass it to next";
  }
  if (cursor.sees("(", 1)) return CALL_HELP;
  return cursor.reading.report.suggest(text, KEYWORDS) ??
    `a statement starts with the capitalised name of what it calls, or with one of ${KEYWORDS.join(", ")}`;
}

function parseCall(cursor: Cursor, target: Token): Statement {
  cursor.expectEnd(CALL_HELP);
  return { kind: "call", target, ...parseCallDetails(cursor, ["with", "into"], parseStatements), span: target };
}

function parseBinding(cursor: Cursor): Binding {
  const help = `write: ${cursor.previous.text} name as Type = value`;
  const name = cursor.expectLocal(help);
  cursor.expect("as", help);
  const type = parseType(cursor);
  cursor.expect("=", help);
  return { name, type, value: parseLastExpression(cursor) };
}

function parseLoopBlock(header: Cursor): LoopBlock {
  const carries: Binding[] = [];
  const body = parseStatements(header, carries);
  if (body.length === 0 && carries[0] && header.reading.unread.size === 0) {
    const help = "add the statements of a turn under its carry lines";
    header.reading.report.error(carries[0].name, "SyntaxError", "this loop does nothing", help);
  }
  return { carries, body };
}

function parseBranch(cursor: Cursor): Branch {
  if (!cursor.sees("present") || !startsOperand(cursor.peek(1))) {
    return { condition: parseLastExpression(cursor), presentAs: null, body: parseStatements(cursor) };
  }
  const help = "write: if present value as name";
  cursor.next();
  const condition = parseExpression(cursor);
  cursor.expect("as", help);
  return { condition, presentAs: cursor.expectLocal(help), body: parseStatements(cursor) };
}

function parseCases(header: Cursor): StatementOf<"match">["cases"] {
  const help = "write one `case Enum.member` for each member; there is no default";
  return header.expectBlock("a case for each member", (cursor) => {
    cursor.expect("case", help);
    if (!cursor.sees(".", 1)) cursor.unexpected("Enum.member", help);
    const type = cursor.expectCapitalised("an enum's name", help);
    cursor.next();
    return { type, member: cursor.expectKind("word", "a member", help), body: parseStatements(cursor) };
  });
}

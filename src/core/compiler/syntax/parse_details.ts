import { FAILURE_FAMILIES, type FailureFamily } from "../../errors/family.ts";
import type { Span } from "../report.ts";
import { listed } from "../wording.ts";
import type { Cursor } from "./cursor.ts";
import { parseIteration, parseLastExpression, parseNamed } from "./parse_expression.ts";
import type { CallDetails, Catch, Details, Named, Statement, StatementOf } from "./tree.ts";

export const PARALLEL_BOUNDS = ["max_concurrency", "max_items"] as const;
export const WITH_HELP = "write: with name as value";

/** Parses the lines under a call or a similar statement. `parseOther` handles all but `with` and `into`. */
export function parseDetails(
  header: Cursor,
  keywords: readonly string[],
  parseOther?: (cursor: Cursor) => void,
): Details {
  const details: Details = { arguments: [] };
  header.maybeBlock((cursor) => {
    const keyword = cursor.expectOneOf(keywords, listed(keywords.map((word) => `\`${word}\``)));
    if (keyword === "with") {
      details.arguments.push(parseNamed(cursor, WITH_HELP));
    } else if (keyword === "into") {
      const name = cursor.expectLocal("write: into name");
      if (details.into) cursor.fail(name, "MultipleCallResultBindings", "a result has one name", "keep one into");
      details.into = name;
    } else parseOther?.(cursor);
  });
  return details;
}

type ParseBody = (header: Cursor) => Statement[];

/** As `parseDetails`, with the `on failure` blocks that any call may have. */
export function parseCallDetails(
  header: Cursor,
  keywords: readonly string[],
  parseBody: ParseBody,
  parseOther?: (cursor: Cursor) => void,
): CallDetails {
  const catches: Catch[] = [];
  const details = parseDetails(header, [...keywords, "on"], (cursor) => {
    if (cursor.previous.text !== "on") return parseOther?.(cursor);
    const { span, family } = parseOnFailure(cursor, catches);
    const failureAs = cursor.maybe("as") ? cursor.expectLocal("write: on failure FAMILY as name") : null;
    catches.push({ span, family, failureAs, body: parseBody(cursor) });
  });
  return { ...details, catches };
}

/** Parses the `failure FAMILY` after `on`, and rejects a family that one of the `earlier` rules handles. */
export function parseOnFailure(cursor: Cursor, earlier: { family: FailureFamily }[]): Pick<Catch, "span" | "family"> {
  const on = cursor.previous;
  cursor.expect("failure", "write: on failure FAMILY");
  const family = cursor.expectOneOf(FAILURE_FAMILIES, "a failure family");
  const span = cursor.since(on);
  if (earlier.every((rule) => rule.family !== family)) return { span, family };
  return cursor.fail(span, "DuplicateClause", `on failure ${family} is given twice`, "keep only one");
}

export function parseParallel(header: Cursor, keyword: Span, parseBody: ParseBody): Statement {
  const target = header.expectCapitalised("the name of what to call", "write: parallel Name");
  const span = header.since(keyword);
  const bounds: Named[] = [];
  let each: StatementOf<"parallel">["each"];
  const refuseRepeat = singleClauses();
  const details = parseCallDetails(header, ["each", "with", ...PARALLEL_BOUNDS, "into"], parseBody, (cursor) => {
    const name = cursor.previous;
    refuseRepeat(cursor, name.text);
    if (name.text === "each") each = parseIteration(cursor, "write: each item in list", parseLastExpression);
    else if (cursor.sees("as")) cursor.unexpected("a number", `write: ${name.text} 4`);
    else bounds.push({ name, value: parseLastExpression(cursor) });
  });
  return { kind: "parallel", target, each, bounds, ...details, span };
}

export function parseApproval(header: Cursor, keyword: Span, parseBody: ParseBody): Statement {
  header.expect(".", "write human.approve or human.review");
  const mode = header.expectOneOf(["approve", "review"], "`approve` or `review`");
  const span = header.since(keyword);
  const outcomes: Pick<StatementOf<"approval">, "rejected" | "expired"> = {};
  const refuseRepeat = singleClauses();
  const details = parseDetails(header, ["with", "into", "on"], (cursor) => {
    const on = cursor.previous;
    const outcome = cursor.expectOneOf(["rejected", "expired"], "`rejected` or `expired`");
    refuseRepeat(cursor, `on ${outcome}`);
    outcomes[outcome] = { span: cursor.since(on), body: parseBody(cursor) };
  });
  return { kind: "approval", mode, ...details, ...outcomes, span };
}

/** Returns a check that fails a line if its clause has been seen before. */
export function singleClauses(): (cursor: Cursor, clause: string) => void {
  const seen = new Set<string>();
  return (cursor, clause) => {
    if (seen.has(clause)) cursor.fail(cursor.previous, "DuplicateClause", `${clause} is given twice`, "keep only one");
    seen.add(clause);
  };
}

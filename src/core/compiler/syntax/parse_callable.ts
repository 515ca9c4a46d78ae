import { SECRET_HANDLE } from "../../air/refs.ts";
import { isOneOf, listed, withArticle } from "../wording.ts";
import type { Cursor } from "./cursor.ts";
import { parseDetails, parseOnFailure, singleClauses } from "./parse_details.ts";
import { textOf } from "./parse_expression.ts";
import { parseStatements } from "./parse_statements.ts";
import { parseType } from "./parse_type.ts";
import type { Token } from "./scanner.ts";
import { CLAUSE_SLIPS, TOKEN_SLIPS } from "./slips.ts";
import type { Callable, Declared } from "./tree.ts";

const SIGNATURE = ["description", "takes", "gives"] as const;

const CLAUSES = {
  function: [...SIGNATURE, "do"],
  tool: [...SIGNATURE, "requires", "secrets", "uses", "human"],
  skill: [...SIGNATURE, "uses", "memory", "do", "on"],
  strategy: [...SIGNATURE, "uses", "memory", "do"],
  agent: [...SIGNATURE, "responsibility", "uses", "memory", "callable_by", "human"],
} as const;

type Clause = (typeof CLAUSES)[Callable["kind"]][number];

const SINGLE: Clause[] = ["description", "gives", "do", "human"];

/** Help for a clause that is valid, but not in this kind of declaration. */
const MISPLACED: Record<string, string> = {
  "function uses": "a function calls other functions without listing them; to call a tool, make this a skill",
  "tool do": "a tool's code is its handler, which the manifest names",
  "tool memory": "write: uses memory Name read",
  "agent do": "an agent chooses among its uses; put fixed steps in a skill or a strategy",
  "strategy on": "only a skill has this clause: put on failure under the call that may fail",
};

/** Parses the clauses of a function, a tool, a skill, a strategy or an agent. */
export function parseCallable(header: Cursor, kind: Callable["kind"], declared: Declared): Callable {
  const lists = { takes: [], uses: [], memories: [], requires: [], secrets: [], callers: [], failureRules: [] };
  const callable: Callable = { kind, ...declared, ...lists, responsibilities: [], fixedArguments: [] };
  const refuseRepeat = singleClauses();
  if (header.sees("(")) header.expectEnd("parameters go on the lines below: takes name as Type");
  header.maybeBlock((cursor) => {
    const clause = expectClause(cursor, kind);
    if (SINGLE.includes(clause)) refuseRepeat(cursor, formatClause(clause, kind));
    parseClause(cursor, clause, callable);
  }, { ...header.reading, unread: declared.unread });
  return callable;
}

function expectClause(cursor: Cursor, kind: Callable["kind"]): Clause {
  const clauses: readonly Clause[] = CLAUSES[kind];
  const { text } = cursor.peek()!;
  if (isOneOf(clauses, text)) return cursor.next().text as Clause;
  const help = MISPLACED[`${kind} ${text}`] ?? CLAUSE_SLIPS.get(/^[A-Z]/.test(text) ? "bind" : text) ??
    TOKEN_SLIPS.get(text) ?? cursor.reading.report.suggest(text, clauses) ??
    `write ${listed(clauses.map((clause) => formatClause(clause, kind)))}`;
  return cursor.unexpected(`a clause of ${withArticle(kind)}`, help);
}

function formatClause(clause: Clause, kind: Callable["kind"]): string {
  if (clause === "human") return kind === "agent" ? "human.review never" : "human.approve";
  return clause === "on" ? "on failure" : clause;
}

function parseClause(cursor: Cursor, clause: Clause, callable: Callable): unknown {
  const quoted = (): Token => cursor.expectKind("string", "a string", `write: ${clause} "…"`);
  switch (clause) {
    case "description":
      return callable.description = textOf(quoted());
    case "responsibility":
      return callable.responsibilities.push(quoted());
    case "takes":
      return cursor.commaSeparated(() => callable.takes.push(parseParameter(cursor)));
    case "gives":
      return callable.gives = parseType(cursor);
    case "requires":
      return cursor.commaSeparated(() =>
        callable.requires.push(cursor.expectKind("word", "a capability", "write: requires network"))
      );
    case "secrets":
      return cursor.commaSeparated(() => callable.secrets.push(parseHandle(cursor)));
    case "uses":
      if (callable.kind !== "tool") return parseUses(cursor, callable);
      cursor.expect("memory", "a tool calls nothing; it may say: uses memory Name read");
      return callable.memories.push(parseMemoryAccess(cursor));
    case "memory":
      return callable.memories.push(parseMemoryAccess(cursor));
    case "callable_by":
      return callable.callers.push(parseCaller(cursor));
    case "human":
      if (callable.kind === "agent") {
        for (const word of [".", "review", "never"]) cursor.expect(word, "an agent may say: human.review never");
        return callable.neverReviewed = true;
      }
      cursor.expect(".", "write human.approve");
      cursor.expect("approve", "write human.approve");
      return callable.approval = parseDetails(cursor, ["with"]).arguments;
    case "do":
      return callable.body = parseStatements(cursor);
    case "on":
      return parseFailureRule(cursor, callable);
  }
}

function parseParameter(cursor: Cursor): Callable["takes"][number] {
  const help = "write: takes name as Type";
  const name = cursor.expectLocal(help);
  cursor.expect("as", help);
  return { name, type: parseType(cursor) };
}

function parseHandle(cursor: Cursor): Token {
  const handle = cursor.expectKind("word", "a secret's handle", "write a name such as API_KEY, and never the value");
  if (SECRET_HANDLE.test(handle.text)) return handle;
  const message = "a secret's handle is capital letters, digits and _";
  return cursor.fail(handle, "SyntaxError", message, "write a name such as API_KEY, and never the value");
}

function parseUses(cursor: Cursor, { kind, uses, fixedArguments }: Callable): void {
  const onThisLine = cursor.commaSeparated(() => uses.push(parseUse(cursor))).length;
  if (kind !== "agent") return;
  for (const argument of parseDetails(cursor, ["with"]).arguments) {
    if (onThisLine > 1) {
      const message = "this with is under a line that names several things";
      cursor.fail(argument.name, "SyntaxError", message, "give the one that it is for a uses line of its own");
    }
    fixedArguments.push({ target: uses.at(-1)!, argument });
  }
}

function parseUse(cursor: Cursor): Token {
  if (cursor.sees("memory")) cursor.unexpected("a name", "only a tool says uses memory; here, write: memory Name read");
  if (isOneOf(Object.keys(CLAUSES), cursor.peek()?.text ?? "")) cursor.unexpected("a name", "write: uses Name");
  return cursor.expectCapitalised("the name of what it calls", "write: uses Name");
}

function parseMemoryAccess(cursor: Cursor): Callable["memories"][number] {
  const name = cursor.expectCapitalised("a memory's name", "name a memory, then read or write");
  return { name, access: cursor.expectKind("word", "`read` or `write`", "for both, write two lines") };
}

function parseCaller(cursor: Cursor): Callable["callers"][number] {
  const help = "write: callable_by strategy Name, or callable_by agent Name";
  const kind = cursor.expectKind("word", "`strategy` or `agent`", help);
  const segments: string[] = [];
  while (cursor.sees(".", 1)) {
    segments.push(cursor.expectLowerCase("a module's name", help).text);
    cursor.next();
  }
  return { kind, module: segments.join(".") || undefined, name: cursor.expectCapitalised("the caller's name", help) };
}

function parseFailureRule(header: Cursor, { failureRules }: Callable): void {
  const { span, family } = parseOnFailure(header, failureRules);
  if (header.sees("as")) header.expectEnd("to read a failure, put this block under the call that may fail");
  const refuseRepeat = singleClauses();
  header.expectBlock("`fallback Name` or `stop`", (cursor) => {
    const action = cursor.expectOneOf(["fallback", "stop"], "`fallback` or `stop`");
    refuseRepeat(cursor, "what to do on this failure");
    const fallback = action === "stop" ? null : cursor.expectCapitalised("a fallback's name", "write: fallback Name");
    failureRules.push({ span, family, fallback });
  });
}

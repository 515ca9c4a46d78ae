import type { Report } from "../report.ts";
import type { Name } from "../symbol_index.ts";
import { withArticle } from "../wording.ts";
import { type Cursor, parseLines } from "./cursor.ts";
import type { Outline } from "./outline.ts";
import { parseCallable } from "./parse_callable.ts";
import { singleClauses, WITH_HELP } from "./parse_details.ts";
import { parseLastExpression, parseNamed, parseOperand } from "./parse_expression.ts";
import { parseType } from "./parse_type.ts";
import { MAX_NAME_LENGTH } from "./scanner.ts";
import { DECLARATION_SLIPS, TOKEN_SLIPS } from "./slips.ts";
import type { Declaration, Declared, Field, Import, Module, Named, Trigger } from "./tree.ts";
import { IMPORT_KINDS } from "./tree.ts";

const KEYWORDS = ["module", "import", "limits", "enum", "trigger", ...IMPORT_KINDS] as const;
const FIELD_OPTIONS = ["format", "length", "min", "max", "default"];

/** Parses all that can be parsed. Each fault is reported, and costs no more than its line and the block under it. */
export function parseModule({ source, lines }: Outline, report: Report): Module {
  const module: Module = { name: undefined, imports: [], limits: [], declarations: [], unread: new Set() };
  const top = lines.filter((line) => line.depth === 0);
  const refuseRepeat = singleClauses();
  const opening = top.find(({ tokens }) => tokens[0]!.text !== "import")?.tokens[0];
  let importsAreOver = false;

  parseLines(top, { report, unread: module.unread }, (cursor) => {
    const first = cursor.peek()!;
    const slip = DECLARATION_SLIPS.get(first.text) ?? TOKEN_SLIPS.get(first.text);
    const keyword = cursor.expectOneOf(KEYWORDS, "a declaration", slip);
    if (keyword === "module") {
      if (module.name) cursor.fail(first, "SyntaxError", "a file holds one module", "move this one to its own file");
      module.name = parseModuleName(cursor);
    } else if (keyword === "import") {
      if (importsAreOver || (opening?.text === "module" && first.line < opening.line)) {
        const message = `this import comes ${importsAreOver ? "after a declaration" : "before the module line"}`;
        report.error(first, "ImportPlacementInvalid", message, "move it just below the module line");
      }
      module.imports.push(parseImport(cursor));
    } else if (keyword === "limits") {
      importsAreOver = true;
      cursor.expect("run", "write: limits run");
      refuseRepeat(cursor, "limits run");
      module.limits = parseLimits(cursor);
    } else {
      importsAreOver = true;
      module.declarations.push(parseDeclaration(cursor, keyword));
    }
  });

  if (opening?.text !== "module") {
    const span = opening ?? { source, line: 1, column: 1, length: 1 };
    report.error(span, "MissingModule", "a file starts by naming its module", "make the first line: module my.name");
  }
  return module;
}

function parseModuleName(cursor: Cursor): Name {
  const help = "a module's name is lower-case words joined by dots: billing.invoices";
  const segments = [cursor.expectLowerCase("a module's name", help)];
  while (cursor.maybe(".")) segments.push(cursor.expectLowerCase("each part of a module's name", help));
  if (cursor.sees("-") || cursor.sees("/")) cursor.expectEnd(help);
  const name = { ...cursor.since(segments[0]!), text: segments.map(({ text }) => text).join(".") };
  if (name.text.length <= MAX_NAME_LENGTH) return name;
  return cursor.fail(name, "SyntaxError", `a module's name has at most ${MAX_NAME_LENGTH} characters`, "shorten it");
}

function parseImport(cursor: Cursor): Import {
  const help = "write: import KIND Name, Other from a.module; there is no wildcard and no alias";
  const slip = cursor.sees("enum")
    ? "an enum is imported as a type"
    : /^[a-z]/.test(cursor.peek()?.text ?? "")
    ? undefined
    : help;
  const kind = cursor.expectOneOf(IMPORT_KINDS, "the kind of what is imported", slip);
  const names = cursor.commaSeparated(() => cursor.expectCapitalised("an imported name", help));
  cursor.expect("from", help);
  return { kind, names, from: parseModuleName(cursor) };
}

function parseLimits(header: Cursor): Named[] {
  return header.expectBlock("at least one limit", (cursor) => parseNamed(cursor, "write: name as 100"));
}

function parseDeclaration(cursor: Cursor, kind: Declaration["kind"]): Declaration {
  const noun = withArticle(kind === "define" ? "constant" : kind);
  const name = cursor.expectCapitalised(`${noun}'s name`, `write: ${kind} Name`);
  const declared: Declared = { name, unread: new Set() };
  const reading = { ...cursor.reading, unread: declared.unread };
  switch (kind) {
    case "memory":
      return { kind, ...declared };
    case "define": {
      const help = "write: define Name as Type = value";
      cursor.expect("as", help);
      const type = parseType(cursor);
      cursor.expect("=", help);
      return { kind, ...declared, type, value: parseLastExpression(cursor) };
    }
    case "type":
      return { kind, ...declared, fields: cursor.expectBlock("its fields", parseField, reading) };
    case "enum": {
      const parseMember = (line: Cursor): Declared["name"] => line.expectLowerCase("a member", "write one name a line");
      return { kind, ...declared, members: cursor.expectBlock("its members", parseMember, reading) };
    }
    case "trigger": {
      const trigger: Trigger = { kind, ...declared, arguments: [] };
      const refuseRepeat = singleClauses();
      cursor.expectBlock("its clauses", (line) => parseTriggerClause(line, trigger, refuseRepeat), reading);
      return trigger;
    }
    default:
      return parseCallable(cursor, kind, declared);
  }
}

function parseField(cursor: Cursor): Field {
  const help = "write: name is Type";
  const name = cursor.expectLowerCase("a field's name", help);
  if (!cursor.maybe("are")) cursor.expect("is", help);
  const field: Field = { name, type: parseType(cursor), options: [] };
  const refuseRepeat = singleClauses();
  while (cursor.peek()?.kind === "word") {
    refuseRepeat(cursor, cursor.expectOneOf(FIELD_OPTIONS, "a constraint or a default"));
    const option = { name: cursor.previous, value: parseOperand(cursor) };
    const isRange = option.name.text === "length" && cursor.maybe("..");
    field.options.push(isRange ? { ...option, upTo: parseOperand(cursor) } : option);
  }
  if (cursor.sees("=")) cursor.expectEnd("write: default VALUE");
  return field;
}

function parseTriggerClause(cursor: Cursor, trigger: Trigger, refuseRepeat: ReturnType<typeof singleClauses>): void {
  const clause = cursor.expectOneOf(["on", "runs", "with", "limits"], "a clause of a trigger");
  if (clause === "with") return void trigger.arguments.push(parseNamed(cursor, WITH_HELP));
  refuseRepeat(cursor, clause);
  if (clause === "limits") {
    trigger.limits = parseLimits(cursor);
  } else if (clause === "runs") {
    const help = "write: runs strategy Name";
    const kind = cursor.expectKind("word", "`strategy`", help);
    trigger.runs = { kind, name: cursor.expectCapitalised("a strategy's name", help) };
  } else {
    const help = 'write: on schedule "0 8 * * *", or on request POST "/path"';
    const isRequest = cursor.expectOneOf(["schedule", "request"], "`schedule` or `request`", help) === "request";
    const method = isRequest ? cursor.expectKind("word", "an HTTP method", help) : undefined;
    trigger.on = { method, text: cursor.expectKind("string", "a string", help) };
  }
}

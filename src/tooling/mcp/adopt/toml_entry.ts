import { parse, stringify, TomlError } from "smol-toml";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { isObject } from "../../../core/json/is_object.ts";
import { isSame } from "../../../core/json/is_same.ts";

type Table = Record<string, unknown>;

/** A header, an assignment, a comment or a blank line, with its line end. */
interface Statement {
  text: string;
  isHeader: boolean;
  /** What it assigns, as a table from the document's root. */
  value: Table;
}

const OPTIONS = { integersAsBigInt: "asNeeded" } as const;

export function parseToml(text: string, file: string): Table {
  try {
    return parse(text, OPTIONS);
  } catch (thrown) {
    if (!(thrown instanceof TomlError)) throw thrown;
    // The library's message quotes the lines around the fault, which may hold a key.
    throw new ToubaError("InvalidMcpClientConfig", `${file} is not valid TOML`, {
      help: "fix it, so that the client reads it too",
      place: { file, line: thrown.line, column: thrown.column },
    });
  }
}

/** Gives the table at `path` these fields. Every statement that need not change stays as it is, and so do comments. */
export function replaceTomlEntry(text: string, path: string[], fields: Table): string {
  const newline = text.match(/\r?\n/)?.[0] ?? "\n";
  const before = tableAt(parse(text, OPTIONS), path)!;
  const statements = statementsOf(text.endsWith("\n") ? text : text + newline);
  const keysOf = ({ value }: Statement): string[] | undefined => {
    const table = tableAt(value, path);
    return table && Object.keys(table);
  };
  // An entry that is written inline or with dotted keys has no header, and moves to the end under one.
  const header = statements.find((statement) => statement.isHeader && keysOf(statement)?.length === 0);
  const isKept = (key: string): boolean => header !== undefined && isSame(before[key], fields[key]);
  const added = Object.entries(fields).filter(([key]) => !isKept(key))
    .map(([key, value]) => `${formatKey(key)} = ${formatValue(value)}${newline}`).join("");

  const edited = statements.map((statement) => {
    if (statement === header) return statement.text + added;
    const keys = keysOf(statement);
    return keys === undefined || keys.every(isKept) ? statement.text : commentsOf(statement.text, newline);
  }).join("");
  const result = header ? edited : `${edited}${newline}[${path.map(formatKey).join(".")}]${newline}${added}`;
  const expected = parse(text, OPTIONS);
  tableAt(expected, path.slice(0, -1))![path.at(-1)!] = fields;
  if (isSame(tryParse(result), expected)) return result;
  throw new ToubaError(
    "InvalidMcpClientConfig",
    "a server shares one inline table with others, and cannot be rewritten",
    {
      help: "give each server a table of its own: [mcp_servers.NAME]",
    },
  );
}

/** The library reports no positions, so each statement is found as the fewest lines that parse. */
function statementsOf(text: string): Statement[] {
  const statements: Statement[] = [];
  let [header, pending] = ["", ""];
  for (const line of text.split(/(?<=\n)/)) {
    pending += line;
    const own = tryParse(pending);
    if (own === undefined) continue;
    const isHeader = pending.trimStart().startsWith("[");
    if (isHeader) header = pending;
    const isAssignment = !isHeader && Object.keys(own).length > 0;
    statements.push({ text: pending, isHeader, value: isAssignment ? tryParse(header + pending)! : own });
    pending = "";
  }
  return statements;
}

function commentsOf(statement: string, newline: string): string {
  const tokens = statement.match(/"""[^]*?"""|'''[^]*?'''|"(?:[^"\\]|\\.)*"|'[^']*'|#[^\r\n]*/g) ?? [];
  return tokens.filter((token) => token.startsWith("#")).map((comment) => comment + newline).join("");
}

function tryParse(text: string): Table | undefined {
  try {
    return parse(text, OPTIONS);
  } catch {
    return undefined;
  }
}

function tableAt(root: Table, path: string[]): Table | undefined {
  const found = path.reduce<unknown>((value, key) => isObject(value) ? value[key] : undefined, root);
  return isObject(found) ? found : undefined;
}

function formatKey(key: string): string {
  return /^[\w-]+$/.test(key) ? key : JSON.stringify(key);
}

/** Tables are written inline, since a table header would capture the statements that follow. */
function formatValue(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(formatValue).join(", ")}]`;
  if (!isObject(value)) return stringify({ value }).trim().replace("value = ", "");
  return `{ ${Object.entries(value).map(([key, item]) => `${formatKey(key)} = ${formatValue(item)}`).join(", ")} }`;
}

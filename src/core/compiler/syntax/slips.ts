/** What people type out of habit from other languages, each with what Touba wants instead. */
import { MAX_NESTING } from "../../limits.ts";
import type { Fault } from "../report.ts";

export const TOO_DEEP: Fault = [
  "NestingTooDeep",
  `this is nested more than ${MAX_NESTING} levels deep`,
  "give the inner part a name with bind, or move it to a function",
];

function table(rows: Record<string, string>): ReadonlyMap<string, string> {
  return new Map(Object.entries(rows).flatMap(([words, help]) => words.split(" ").map((word) => [word, help])));
}

/** Help for a token that is out of place. */
export const TOKEN_SLIPS = table({
  "= ===": "compare with ==",
  "!== <>": "write != for not equal",
  "&&": "write and",
  "||": "write or",
  "!": "write not",
  "**": "there is no power operator: multiply",
  "+=": "values never change: bind a new name, or have a loop carry this one",
  "-> =>": "a result's type goes on a line of its own: gives Text",
  "// /*": "a comment starts with #",
  "?": "a value that may be absent is an Optional of T, read with: if present value as name",
  ",": "remove the comma, and write one on each line",
  "[": "a list has no index: write first(items), or go through it with for",
  "{": "a block is the indented lines below, with no braces",
  "then": "a block is the indented lines below, with no then",
  "is": "compare with ==, and test an Optional with: if present value as name",
  "if": "there is no conditional expression: use an if statement",
});

export const DECLARATION_SLIPS = table({
  "def fn func": "write function, or skill if it calls tools",
  "class struct interface record": "write type",
  "const let var bind": "write: define Name as Type = value",
  "export pub public": "every declaration can be imported, and an import cannot be passed on: remove this word",
  "from use require include": "write: import KIND Name from module",
  "package namespace": "write module",
  "policy": "an approval policy goes under human.approve, and grants go in the manifest",
});

export const CLAUSE_SLIPS = table({
  "returns return output give": "write gives Type here; give VALUE goes under do",
  "input inputs param params args": "write: takes name as Type",
  "bind if for while match show ask stop parallel fail wait now next": "statements go under a line that says do",
});

export const STATEMENT_SLIPS = table({
  "return yield gives": "write give",
  "let var const set define": "write: bind name as Type = value",
  "elif elsif elseif": "write else if",
  "else": "else follows the block of an if, at the indent of that if",
  "print log echo console": "write show, and under it: with message as TEXT",
  "await call run": "a call is just the name on a line of its own, and it always waits",
  "switch": "write match",
  "case": "a case is indented under its match",
  "foreach each": "write: for item in list",
  "break": "a loop ends early with give, or a while with a condition on a value that it carries",
  "continue": "write next",
  "carry": "carry lines come first in the block of a for or a while",
  "try catch except": "under the call that may fail, write: on failure FAMILY",
  "throw raise": 'write fail, and under it: with code as "Code" and with message as TEXT',
  "exit": "write stop",
  "sleep delay": "write wait, and under it: with ms as 1000",
  "on": "indent this line under the call that may fail; a skill's own rule goes at the indent of do",
  "with into": "indent this line under the call that it belongs to",
  "end pass": "a block ends where its indent ends: remove this line",
  "takes uses description memory": "this is a clause: put it at the indent of do",
});

export const BUILTIN_SLIPS = table({
  "str string String Text toString": "write text(value)",
  "len count size": "write length(value)",
  "includes has": "write contains(whole, part)",
  "lowercase toLowerCase to_lower": "write lower(text)",
  "uppercase toUpperCase to_upper": "write upper(text)",
  "strip": "write trim(text)",
  "distinct set": "write unique(list)",
  "floor trunc parseInt Int": "write int(value), which drops the fraction",
  "now today time": "now is a statement: write it on a line of its own, and under it: into time",
  "add_days": "add an Int to a Date: day + 3",
  "sorted": "write sort(list)",
  "Date": 'write date("2025-01-31")',
  "Some": "write some(value)",
  "None": "write none(Type)",
});

export const VALUE_SLIPS = table({
  "True TRUE": "write true",
  "False FALSE": "write false",
  "null nil none None undefined": "an absent value is none(Type)",
});

export const TYPE_SLIPS = table({
  "String string Str str text": "write Text",
  "Integer integer int Long long": "write Int",
  "Number number Double double Decimal float": "write Int for whole numbers, or Float",
  "Bool bool boolean": "write Boolean",
  "DateTime Timestamp date": "write Date for a calendar day, or Time for what now gives",
  "List list Array array Set": "write List of T",
  "Optional optional Option Maybe": "write Optional of T",
  "Map Dict dict Object object Any any JSON json": "declare a type with the fields that you need, or write Json",
  "Void void None Unit": "leave out gives",
});

/** Why a character cannot start a token. */
export function characterSlip(character: string): [message: string, help: string] {
  if (/[“”„«»‘’]/.test(character)) {
    return ["this is a curly quote", 'write a straight ", and turn off smart quotes in your editor'];
  }
  if (/['`]/.test(character)) return ["a string is written in double quotes", 'write "text", or f"text {name}"'];
  if (/[–—−]/.test(character)) return ["this is a dash, and not a minus sign", "write -"];
  const point = `U+${character.codePointAt(0)!.toString(16).toUpperCase().padStart(4, "0")}`;
  if (/[\p{Z}\p{C}]/u.test(character)) {
    return [`there is an invisible character here, ${point}`, "delete it, or replace it with an ordinary space"];
  }
  return [`${character} (${point}) has no meaning here`, "remove it, or put it in a string"];
}

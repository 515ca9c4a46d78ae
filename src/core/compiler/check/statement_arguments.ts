import type { TypeRef } from "../../air/model.ts";
import type { Code } from "../../errors/codes.ts";
import type { Span } from "../report.ts";
import type * as Tree from "../syntax/tree.ts";
import { listed } from "../wording.ts";
import type { BodyScope } from "./body.ts";
import { distinct } from "./distinct.ts";
import { checkExpression } from "./expressions.ts";
import { failed, type Typed } from "./scope.ts";
import { describe } from "./types.ts";

const CODES = { unknown: "UnknownStatementArgument", missing: "MissingStatementArgument" } as const;

/** Checks the `with` lines of a built-in statement, which takes exactly the parameters in `takes`. */
export function checkStatementArguments<Name extends string>(
  { kind, span, arguments: written }: { kind: string; span: Span } & Tree.Details,
  takes: Record<Name, TypeRef>,
  body: BodyScope,
  codes: Record<"unknown" | "missing", Code> = CODES,
): Record<Name, Typed> {
  const { report } = body;
  const names = Object.keys(takes) as Name[];
  const usage = (name: Name): string => `with ${name} as ${describe(takes[name]).toUpperCase()}`;
  const given = distinct(written, "DuplicateCallArgument", report);
  const unknown = [...given.values()].filter(({ name }) => !Object.hasOwn(takes, name.text));
  for (const { name } of unknown) {
    report.index?.offer(name.text, names);
    report.error(name, codes.unknown, `${kind} takes no ${name.text}`, `write: ${listed(names.map(usage), "and")}`);
  }
  const check = (name: Name): Typed => {
    if (given.has(name)) {
      const typed = checkExpression(given.get(name)!.value, body);
      body.require(typed, takes[name], `${name} is`);
      return typed;
    }
    // An unknown argument is probably a typo of this one, and has been reported already.
    if (unknown.length === 0) {
      body.lacks(span, codes.missing, `${kind} lacks its ${name}`, `add under it: ${usage(name)}`);
    }
    return failed(span);
  };
  return Object.fromEntries(names.map((name) => [name, check(name)])) as Record<Name, Typed>;
}

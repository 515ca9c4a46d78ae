import type { Statement } from "./model.ts";

/** Statements, and all those nested in them. */
export function flatten(statements: Statement[]): Statement[] {
  return statements.flatMap((statement) => [statement, ...flatten(blocksOf(statement).flat())]);
}

/** The blocks directly under a statement. */
export function blocksOf(statement: Statement): Statement[][] {
  switch (statement.kind) {
    case "if":
      return [...statement.branches.map(({ body }) => body), statement.otherwise];
    case "match":
      return statement.cases.map(({ body }) => body);
    case "call":
    case "parallel":
      return statement.on_failure?.map(({ body }) => body) ?? [];
    case "approval":
      return [statement.on_rejected ?? [], statement.on_expired ?? []];
    default:
      return "body" in statement ? [statement.body] : [];
  }
}

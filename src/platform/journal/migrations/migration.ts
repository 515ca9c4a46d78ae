import type { SQLInputValue } from "node:sqlite";
import type { Statements } from "../statements.ts";

/** Takes a journal from one version to the next, in the transaction that sets its version. */
export interface Migration {
  /** Functions that its SQL calls, by name. */
  functions?: Record<string, (...values: never[]) => SQLInputValue>;
  sql: string;
  /** Work that SQL cannot do, on the schema before `sql` and after it. */
  before?(database: Statements): void;
  after?(database: Statements): void;
}

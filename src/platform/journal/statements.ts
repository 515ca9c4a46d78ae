import type { SQLInputValue } from "node:sqlite";

/** The SQL side of the journal's file. Any fault is `JournalUnavailable`. */
export interface Statements {
  readonly path: string;
  all<Row>(sql: string, ...values: SQLInputValue[]): Row[];
  get<Row>(sql: string, ...values: SQLInputValue[]): Row | undefined;
  /** One statement of a transaction's work. Gives the number of rows changed. */
  run(sql: string, ...values: SQLInputValue[]): number;
  /** As `run`, but gives the new row's id. */
  insert(sql: string, ...values: SQLInputValue[]): number;
}

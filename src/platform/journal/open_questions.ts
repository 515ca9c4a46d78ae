/** What runs wait for, in a table of its own, so that a page of it costs the same however many wait. */

import type { Ref } from "../../core/air/model.ts";
import type { Question } from "../../core/runtime/questions.ts";
import type { Database } from "./database.ts";
import { allOf, inScope, type RunScope, type SqlCondition } from "./run_rows.ts";

export interface OpenQuestion {
  /** Grows with each question, and stays the same while it is open. */
  seq: number;
  run_id: string;
  entry_ref: Ref;
  initiator: string | null;
  asked_at: string;
  question: Question;
}

export interface QuestionFilter {
  kinds?: readonly Question["kind"][];
  /** Leaves out the approvals that need any other role. */
  roles?: readonly string[];
  initiator?: string;
  scope?: RunScope;
  /** Only those of the run with this `id`. */
  run?: number;
  id?: string;
}

interface QuestionPage extends QuestionFilter {
  after?: number;
  limit: number;
  /** Leaves out what each question shows, which may be large. */
  withoutValues?: boolean;
}

const FROM = "FROM questions CROSS JOIN runs ON runs.id = questions.run";

/** The questions that can still be answered, oldest first, starting after the `seq` given in `after`. */
export function openQuestions(
  database: Database,
  { after = 0, limit, withoutValues, ...filter }: QuestionPage,
): OpenQuestion[] {
  const [where, ...values] = allOf(["seq > ?", after], matching(filter));
  const question = withoutValues ? "json_remove(question, '$.context', '$.prompt', '$.arguments')" : "question";
  const sql = `SELECT seq, run_id, entry_ref, initiator, asked_at, ${question} AS question ${FROM}
    WHERE ${where} ORDER BY seq LIMIT ?`;
  return database.all<OpenQuestion & { question: string }>(sql, ...values, limit)
    .map((row) => ({ ...row, question: database.parse("a question", row.question) }));
}

/** Replaces a run's open questions. One that was already open keeps its `seq`. Call this inside a transaction. */
export function setOpenQuestions(database: Database, run: number, questions: Question[]): void {
  const ids = JSON.stringify(questions.map(({ id }) => id));
  database.run("DELETE FROM questions WHERE run = ? AND id NOT IN (SELECT value FROM json_each(?))", run, ids);
  for (const question of questions) {
    const approval = question.kind === "approval" ? question : undefined;
    database.run(
      `INSERT OR IGNORE INTO questions (run, id, kind, asked_at, expires_at, roles, question)
       VALUES (?, ?, ?, ?, ?, ?, ?)`,
      ...[run, question.id, question.kind, new Date().toISOString(), approval?.expires_at ?? null],
      ...[JSON.stringify(approval?.policy.role) ?? null, JSON.stringify(question)],
    );
  }
}

function matching({ kinds, roles, initiator, scope, run, id }: QuestionFilter): SqlCondition {
  const lacksNone = "NOT EXISTS (SELECT 1 FROM json_each(roles) WHERE value NOT IN (SELECT value FROM json_each(?)))";
  return allOf(
    ["expires_at IS NULL OR expires_at > ?", new Date().toISOString()],
    run !== undefined && ["questions.run = ?", run],
    id !== undefined && ["questions.id = ?", id],
    kinds && ["kind IN (SELECT value FROM json_each(?))", JSON.stringify(kinds)],
    roles && [lacksNone, JSON.stringify(roles)],
    initiator !== undefined && ["initiator = ?", initiator],
    scope && inScope(scope),
  );
}

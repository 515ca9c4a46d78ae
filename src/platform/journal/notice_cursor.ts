import type { Database } from "./database.ts";
import { type OpenQuestion, openQuestions } from "./open_questions.ts";
import type { RunScope } from "./run_rows.ts";

/** How far one destination has been told of the questions that runs wait for. */
export class NoticeCursor {
  constructor(
    private readonly database: Database,
    private readonly destination: string,
    private readonly scope: RunScope | undefined,
  ) {}

  /** A new destination is told only of what comes from now on. */
  async open(): Promise<void> {
    const sql = "INSERT OR IGNORE INTO notice_cursors SELECT ?, coalesce(max(seq), 0) FROM questions";
    await this.database.write("process", sql, this.destination);
  }

  next(): OpenQuestion | undefined {
    const { database, destination, scope } = this;
    const cursor = database.get<{ seq: number }>("SELECT seq FROM notice_cursors WHERE destination = ?", destination);
    return openQuestions(database, { scope, after: cursor?.seq, limit: 1 })[0];
  }

  async pass({ seq }: OpenQuestion): Promise<void> {
    const sql = "UPDATE notice_cursors SET seq = max(seq, ?) WHERE destination = ?";
    await this.database.write("process", sql, seq, this.destination);
  }
}

import { AuditLog } from "./audit_log.ts";
import type { Database } from "./database.ts";
import { type OpenQuestion, openQuestions } from "./open_questions.ts";
import { allOf, inScope, type RunScope } from "./run_rows.ts";

/** A run that has failed, or that a server cannot continue. `seq` is the id of the audit event. */
export interface Trouble extends Pick<OpenQuestion, "seq" | "run_id" | "entry_ref" | "initiator"> {
  kind: "run_failed" | "run_stuck";
  code: string;
}

export type Notice = OpenQuestion | Trouble;

/** Tracks which open questions, and which failed or stuck runs, one destination has been notified of. */
export class NoticeCursor {
  readonly #troubles: string;
  /** Up to this id the audit has no trouble left to report, so those events are not searched again. */
  #searched = 0;

  constructor(
    private readonly database: Database,
    private readonly destination: string,
    private readonly scope: RunScope | undefined,
  ) {
    this.#troubles = `${destination} troubles`;
  }

  /** A new destination is told only of what comes from now on. */
  async open(): Promise<void> {
    const sql = `INSERT OR IGNORE INTO notice_cursors
      SELECT ?, coalesce(max(seq), 0) FROM questions UNION ALL SELECT ?, coalesce(max(id), 0) FROM audit`;
    await this.database.write("process", sql, this.destination, this.#troubles);
  }

  next(): Notice | undefined {
    const { database, destination, scope } = this;
    return openQuestions(database, { scope, after: this.#place(destination), limit: 1 })[0] ?? this.#nextTrouble();
  }

  async pass(notice: Notice): Promise<void> {
    const sql = "UPDATE notice_cursors SET seq = max(seq, ?) WHERE destination = ?";
    await this.database.write("process", sql, notice.seq, "question" in notice ? this.destination : this.#troubles);
  }

  #place(cursor: string): number {
    return this.database.get<{ seq: number }>("SELECT seq FROM notice_cursors WHERE destination = ?", cursor)?.seq ?? 0;
  }

  /** A run that has succeeded since is no longer worth a notice. */
  #nextTrouble(): Trouble | undefined {
    const { database, scope } = this;
    const { lastId } = new AuditLog(database);
    const [where, ...values] = allOf(["status != 'success'"], scope && inScope(scope));
    const sql = `SELECT seq, kind, code, run_id, entry_ref, initiator FROM (
        SELECT id AS seq, kind, run, detail ->> 'code' AS code FROM audit
        WHERE id > ? AND kind IN ('run_failed', 'run_stuck')
      ) CROSS JOIN runs ON runs.id = run WHERE ${where} ORDER BY seq LIMIT 1`;
    const trouble = database.get<Trouble>(sql, Math.max(this.#searched, this.#place(this.#troubles)), ...values);
    if (!trouble) this.#searched = lastId;
    return trouble;
  }
}

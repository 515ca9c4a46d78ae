import type { Source } from "../../core/authority/trust/labels.ts";
import type { Actor, AuditEvent } from "../../core/runtime/audit_events.ts";
import { timestamp } from "../../core/runtime/time.ts";
import { AuditLog } from "./audit_log.ts";
import type { Database } from "./database.ts";

/** A record that an identity's MCP client has been given untrusted data. */
export interface Mark {
  identity: string;
  /** The first untrusted source that it was given. */
  source: Source;
  since: number;
}

type Row = Omit<Mark, "source"> & { source: string };

const MARKED = "SELECT identity, source, since FROM marks WHERE source IS NOT NULL";
/** A mark's use is recorded at most this often, so that most calls write nothing for it. */
const USE_INTERVAL_MS = 500;

/** The marks of one journal. Each look reads it afresh, since other processes set and clear them too. */
export class Marks {
  constructor(private readonly database: Database) {}

  get(identity: string): Mark | undefined {
    const row = this.database.get<Row>(`${MARKED} AND identity = ?`, identity);
    return row && this.#read(row);
  }

  /** Like `get`, and records that the mark is in use, so that retention keeps it. */
  use(identity: string): Mark | undefined {
    const { database } = this;
    const sql = "SELECT identity, source, since, used_at FROM marks WHERE source IS NOT NULL AND identity = ?";
    const found = database.get<Row & { used_at: number }>(sql, identity);
    if (!found) return undefined;
    const { used_at, ...row } = found;
    if (Date.now() - used_at >= USE_INTERVAL_MS) {
      // The insert restores a mark that was pruned since it was read. The write is deferred, since the caller may be
      // inside a transaction.
      const upsert = "INSERT INTO marks VALUES (?1, ?2, ?3, NULL, ?4) ON CONFLICT DO UPDATE SET used_at = ?4";
      Promise.resolve().then(() => database.write("process", upsert, identity, row.source, row.since, Date.now()))
        .catch(() => {});
    }
    return this.#read(row);
  }

  /** Whether the identity is marked, or was until a person cleared it. */
  knows(identity: string): boolean {
    return this.database.get("SELECT 1 FROM marks WHERE identity = ?", identity) !== undefined;
  }

  /** Deletes the marks of the conversations that have made no call since an instant. An identity's own mark stays. */
  async pruneConversations(before: Date): Promise<void> {
    const sql = `DELETE FROM marks WHERE (identity GLOB '*#header:*' OR identity GLOB '*#exec:*')
      AND max(since, used_at) <= ?`;
    await this.database.write("process", sql, before.getTime() - USE_INTERVAL_MS);
  }

  list(): Mark[] {
    return this.database.all<Row>(`${MARKED} ORDER BY since`).map((row) => this.#read(row));
  }

  /** Resolves once the mark is on disk, and only then may the data be released. */
  async set(identity: string, source: Source): Promise<void> {
    if (this.get(identity)) return;
    const upsert = `INSERT INTO marks VALUES (?1, ?2, ?3, NULL, ?3) ON CONFLICT DO UPDATE
      SET source = excluded.source, since = excluded.since, cleared_by = NULL WHERE marks.source IS NULL`;
    const event = { kind: "mark_set", tool: source.kind === "tool" ? source.ref : undefined } as const;
    await this.#change(identity, event, upsert, identity, JSON.stringify(source), Date.now());
  }

  /**
   * Returns whether there was a mark. The row stays, to record who cleared it. With `since`, only a mark set at that
   * time is cleared.
   */
  async clear(identity: string, actor: Actor, since?: number): Promise<boolean> {
    const update = `UPDATE marks SET source = NULL, since = ?, cleared_by = ?
      WHERE identity = ? AND source IS NOT NULL AND since = coalesce(?, since)`;
    const values = [Date.now(), actor.by ?? null, identity, since ?? null];
    return await this.#change(identity, { kind: "mark_cleared", ...actor }, update, ...values);
  }

  #change(
    identity: string,
    event: Omit<AuditEvent, "time">,
    sql: string,
    ...values: (string | number | null)[]
  ): Promise<boolean> {
    const { database } = this;
    return database.transaction("machine", () => {
      if (database.run(sql, ...values) === 0) return false;
      new AuditLog(database).add({ time: timestamp(), ...event }, { initiator: identity || null });
      return true;
    });
  }

  #read(row: Row): Mark {
    return { ...row, source: this.database.parse("a mark", row.source) };
  }
}

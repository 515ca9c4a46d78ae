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

/** The marks of one journal. Each look reads it afresh, since other processes set and clear them too. */
export class Marks {
  constructor(private readonly database: Database) {}

  get(identity: string): Mark | undefined {
    const row = this.database.get<Row>(`${MARKED} AND identity = ?`, identity);
    return row && this.#read(row);
  }

  list(): Mark[] {
    return this.database.all<Row>(`${MARKED} ORDER BY since`).map((row) => this.#read(row));
  }

  /** Resolves once the mark is on disk, and only then may the data be released. */
  async set(identity: string, source: Source): Promise<void> {
    if (this.get(identity)) return;
    const upsert = `INSERT INTO marks VALUES (?, ?, ?, NULL) ON CONFLICT DO UPDATE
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

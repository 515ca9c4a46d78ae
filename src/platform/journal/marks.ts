import type { Source } from "../../core/authority/trust/labels.ts";
import type { Database } from "./database.ts";

/** That an identity's MCP client has been given untrusted data. */
export interface Mark {
  identity: string;
  /** The first that it was given. */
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
    await this.database.write("machine", upsert, identity, JSON.stringify(source), Date.now());
  }

  /** Gives whether there was a mark. Who cleared it stays in its place. */
  async clear(identity: string, by: string | undefined): Promise<boolean> {
    const update =
      "UPDATE marks SET source = NULL, since = ?, cleared_by = ? WHERE identity = ? AND source IS NOT NULL";
    return await this.database.write("machine", update, Date.now(), by ?? null, identity) > 0;
  }

  #read(row: Row): Mark {
    return { ...row, source: this.database.parse("a mark", row.source) };
  }
}

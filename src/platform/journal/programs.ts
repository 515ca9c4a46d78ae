/**
 * The programs that runs started with, by digest. A run finishes on its own program, whatever has been deployed since.
 */
import { checkAir } from "../../core/air/load_air.ts";
import type { Air } from "../../core/air/model.ts";
import { checksum } from "./checksum.ts";
import type { Database } from "./database.ts";

interface Deployed {
  airDigest: string;
  airText: string;
  /** When the process that deploys the program started. */
  openedAt: number;
}

/** Stores a program unless it is already there. Call this inside a transaction. */
export function keepProgram(database: Database, { airDigest, airText, openedAt }: Deployed): void {
  if (database.get("SELECT 1 FROM programs WHERE digest = ?", airDigest)) return;
  database.run("INSERT INTO programs VALUES (?, ?, ?, ?)", airDigest, openedAt, checksum(airText), airText);
}

/** Returns `undefined` for a run from version 1 of the journal, which kept no programs. */
export function findProgram(database: Database, digest: string): { air: Air; storedAt: number } | undefined {
  type Row = { air: string; sum: number; stored_at: number };
  const row = database.get<Row>("SELECT air, sum, stored_at FROM programs WHERE digest = ?", digest);
  return row && { air: checkAir(database.parse("a program", row.air, row.sum)), storedAt: row.stored_at };
}

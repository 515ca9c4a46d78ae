import type { Database } from "./database.ts";

/** The changes to a file of policy that were accepted or put in force after the audit's event with this `id`. */
export function changesInForce(database: Database, path: string, after: number): string[] {
  const sql = `SELECT value FROM audit, json_each(detail, '$.changes') WHERE kind GLOB 'policy_*'
    AND kind IN ('policy_accepted', 'policy_applied') AND audit.id > ? AND detail ->> 'subject' = ?`;
  return database.all<{ value: string }>(sql, after, path).map(({ value }) => value);
}

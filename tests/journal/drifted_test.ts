import assert from "node:assert/strict";
import { AuditLog } from "../../src/platform/journal/audit_log.ts";
import { Database } from "../../src/platform/journal/database.ts";
import { Folder } from "../support/touba.ts";

Deno.test("a tool has drifted until its own server allows a call again, which is found without reading the log", async () => {
  using folder = new Folder();
  const database = new Database(folder.path("runs.sqlite"));
  const audit = new AuditLog(database);
  const add = (service, tool, verdict, code) =>
    audit.add({ time: "2026-01-01T00:00:00.000Z", kind: "call_ended", tool, verdict, code }, { service, run_id: "r" });
  for (const tool of ["mended", "changed", "changed"]) add("one", tool, "refused", "McpToolChanged");
  add("one", "gone", "allowed");
  add("one", "gone", "refused", "McpToolMissing");
  add("one", "mended", "allowed");
  add("other", "changed", "allowed");
  assert.deepEqual(audit.drifted("one").map(({ id, tool }) => [id, tool]), [[5, "gone"], [3, "changed"]]);
  assert.deepEqual(audit.drifted("other"), []);

  const plans = [];
  const explain = (sql, ...values) => (plans.push(...database.all(`EXPLAIN QUERY PLAN ${sql}`, ...values)), []);
  new AuditLog({ all: explain }).drifted("one");
  const scans = plans.map(({ detail }) => detail).filter((detail) => detail.startsWith("SCAN"));
  assert.deepEqual(scans, ["SCAN audit USING INDEX audit_of_drift"]);
  await database.close();
});

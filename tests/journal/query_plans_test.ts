import assert from "node:assert/strict";
import { RunRecords } from "../../src/host/run_records.ts";
import { dueRuns, needingAttention } from "../../src/platform/journal/unfinished_runs.ts";
import { openQuestions } from "../../src/platform/journal/open_questions.ts";
import { RunStore } from "../../src/platform/journal/run_store.ts";
import { Folder } from "../support/touba.ts";

Deno.test("no query of the server reads a whole table, nor every waiting run", async (t) => {
  using folder = new Folder();
  const store = new RunStore(folder.path("runs.sqlite"));
  const { database } = store;
  const all = database.all.bind(database);
  const steps = [];
  database.all = (sql, ...values) => {
    steps.push(...all(`EXPLAIN QUERY PLAN ${sql}`, ...values).map(({ detail }) => detail));
    return all(sql, ...values);
  };
  const scope = { service: "s", excluded: ["skill:m/S"] };
  const served = new RunRecords(store, scope);
  const queries = {
    "run_id=?": () => assert.throws(() => served.summary("r"), { code: "RunNotFound" }),
    "audit_by_step": () => store.audit.lastOf(1, "1"),
    "first_index>?": () => served.traceFrom({ id: 1 }, 0),
    "digest=?": () => store.requests.find("d"),
    "runs_by_phase (phase=?)": () => needingAttention(database, scope, "o"),
    "runs_by_wake_time": () => dueRuns(database, scope, 10),
    "questions USING INTEGER PRIMARY KEY (rowid>?)": () => openQuestions(database, { scope, roles: [], limit: 10 }),
    "runs_by_phase": () => store.list({ scope, phase: "waiting", limit: 10 }),
    "runs_by_initiator": () => store.list({ scope, initiator: "shop", limit: 10 }),
  };
  for (const [index, query] of Object.entries(queries)) {
    await t.step(index, () => {
      steps.length = 0;
      query();
      assert.deepEqual(steps.filter((step) => /^SCAN (?!.*VIRTUAL TABLE)|TEMP B-TREE/.test(step)), []);
      assert.ok(steps.some((step) => step.includes(index)), steps.join("\n"));
    });
  }
  await store.close();
});

import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { checksum } from "../../src/platform/journal/checksum.ts";
import { callDigest } from "../../src/platform/journal/requests.ts";
import { MIGRATIONS } from "../../src/platform/journal/migrations/migrations.ts";
import { openQuestions } from "../../src/platform/journal/open_questions.ts";
import { Owner } from "../../src/platform/journal/owner.ts";
import { RunStore } from "../../src/platform/journal/run_store.ts";
import { Folder } from "../support/touba.ts";

const EXPIRY = "2999-01-02T03:04:05.678Z";
const approval = { kind: "approval", id: "approval-1.1", policy: { role: "finance" }, expires_at: EXPIRY };
const effect = { kind: "effect", id: "effect-1.1_1" };

/** Endings as version 1 stored them, by the id of their run. */
const ENDINGS = {
  waiting: { status: "stopped", reason: "human_approval_pending", pending_approvals: [approval] },
  unresolved: { status: "failure", reason: "EffectOutcomeUnknown", unresolved_effects: [effect] },
  resumable: { status: "cancelled", reason: "timeout" },
  done: { status: "failure", reason: "ToolHandlerReportedError" },
};

function versionOne(folder: Folder) {
  using sqlite = new DatabaseSync(folder.path("runs.sqlite"));
  sqlite.exec(`${MIGRATIONS[0].sql}; PRAGMA application_id = 0x544f5542; PRAGMA user_version = 1`);
  const insert = sqlite.prepare(`INSERT INTO runs (run_id, status, reason, spec, ending, entry_ref, air_digest, setup,
    created_at, updated_at) VALUES (?, ?, ?, ?, ?, '', '', '{}', '', '')`);
  const nothingOpen = { pending_approvals: [], pending_interactions: [], unresolved_effects: [] };
  for (const [id, ending] of Object.entries(ENDINGS)) {
    insert.run(id, ending.status, ending.reason, '{"initiator":"shop"}', JSON.stringify({ ...nothingOpen, ...ending }));
  }
  insert.run("damaged", "stopped", "human_approval_pending", '{"initi', '{"status');
  return folder.path("runs.sqlite");
}

Deno.test("version 1's runs gain their phase, initiator, deadline and open questions, past a damaged one", async () => {
  using folder = new Folder();
  const store = new RunStore(versionOne(folder));
  for (const id of Object.keys(ENDINGS)) assert.deepEqual([store.get(id).phase, store.get(id).initiator], [id, "shop"]);
  assert.equal(store.get("waiting").wake_at, EXPIRY);
  const open = (roles: string[]) => openQuestions(store.database, { roles, limit: 9 }).map(({ question }) => question);
  assert.deepEqual([open(["finance"]), open([])], [[approval, effect], [effect]]);
  assert.throws(() => store.get("damaged"), /damaged/);
  await store.close();
});

Deno.test("version 2's policy of several roles, its owed call and its cancellation all still hold", async () => {
  using folder = new Folder();
  const path = versionOne(folder);
  const policy = { role: "finance", additional_role: "legal", third_role: "security" };
  {
    using sqlite = new DatabaseSync(path);
    sqlite.prepare("UPDATE runs SET ending = json_set(ending, '$.pending_approvals[0].policy', json(?)) WHERE id = 1")
      .run(JSON.stringify(policy));
    sqlite.function("first_phase", MIGRATIONS[1].functions.first_phase);
    sqlite.exec(`${MIGRATIONS[1].sql}; PRAGMA user_version = 2;
      UPDATE runs SET spec = '{"initiator":"shop","entry_ref":"tool:m/Pay","inputs":{"a":1}}' WHERE id = 1;
      INSERT INTO mcp_calls VALUES (1, 'a digest that covered the program');
      INSERT INTO served_runs (run, service, cancelling) VALUES (3, 's', 1)`);
    const verdict = JSON.stringify({ approval: policy });
    sqlite.prepare("INSERT INTO records (run, key, value, sum) VALUES (1, '1_1', ?, ?)").run(
      verdict,
      checksum(verdict),
    );
  }
  const store = new RunStore(path);
  const role = ["finance", "legal", "security"];
  assert.deepEqual(store.get("waiting").ending.pending_approvals[0].policy, { role });
  const { value, sum } = store.database.get("SELECT value, sum FROM records");
  assert.deepEqual(store.database.parse("a verdict", value, sum), { approval: { role } });
  const asked = (roles) => openQuestions(store.database, { roles, kinds: ["approval"], limit: 9 }).length;
  assert.deepEqual([asked(role), asked(role.slice(0, 2))], [1, 0]);
  assert.equal(store.requests.find(callDigest("shop", "tool:m/Pay", { a: 1 }))[0].run_id, "waiting");
  assert.deepEqual([store.get("resumable").is_cancelled, store.get("resumable").service], [true, "s"]);
  await store.close();
});

Deno.test("a journal is not migrated under an older Touba that is still running", async () => {
  using folder = new Folder();
  const path = versionOne(folder);
  const older = new Owner(path);
  assert.throws(() => new RunStore(path), { code: "UnsupportedJournalVersion", message: /still using/ });
  older.close();
  await new RunStore(path).close();
});

Deno.test("a dry run reads the journal of an older Touba that is still running, and leaves it as it was", async () => {
  using folder = new Folder({
    "m.tb": "module m\n\nskill Main\n    gives Int\n    do\n        give 1\n",
    "tmp/.keep": "",
  });
  const path = versionOne(folder);
  {
    using sqlite = new DatabaseSync(path);
    sqlite.function("first_phase", MIGRATIONS[1].functions.first_phase);
    sqlite.exec(`${MIGRATIONS[1].sql}; PRAGMA user_version = 2; PRAGMA journal_mode = WAL;
      INSERT INTO served_runs (run, service) VALUES (1, 'module:m')`);
  }
  const older = new Owner(path);
  const before = [folder.files(), Deno.readFileSync(path)];
  const flags = ["m.tb", "--expose", "Main", "--state", path, "--dry-run"];
  const { stdout, stderr } = await folder.touba(["serve", ...flags], { env: { TMPDIR: folder.path("tmp") } });
  assert.match(stdout, /would break:\n {2}waiting\n/, stderr);
  assert.deepEqual([folder.files(), Deno.readFileSync(path)], before);
  older.close();
});

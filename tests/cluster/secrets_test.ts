import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { SECRET, Shop } from "../journal/shop.ts";
import { Restate } from "./restate.ts";
import { Worker } from "./worker.ts";
import { Workflow } from "./workflow.ts";

const restate = Restate.forThisFile();

/** Searches the server's data and its log. Its folder holds sockets too. */
function isOnDisk(text: string) {
  const files = restate.folder.files().filter((file) => !file.endsWith(".sock"));
  return files.some((file) => Buffer.from(Deno.readFileSync(restate.folder.path(file))).includes(text));
}

async function isInTables(text: string) {
  const tables = await Promise.all(
    ["sys_journal", "sys_invocation"].map((name) => restate.query(`SELECT * FROM ${name}`)),
  );
  // An entry spells its payload as a list of bytes.
  return [text, new TextEncoder().encode(text).join(",")].some((form) => JSON.stringify(tables).includes(form));
}

Deno.test("no secret that a handler gives, throws or prints reaches Restate or the worker's output", async () => {
  using shop = new Shop();
  await using worker = await Worker.deploy(restate, shop);
  const reasons = {
    "leak-result": "SecretValueInResult",
    "leak-encoded": "SecretValueInResult",
    "leak-error": "ToolHandlerReportedError",
    "leak-crash": "ToolHandlerReportedError",
    "leak-log": "completed",
  };
  for (const entry of ["LookOne", "PostOne"]) {
    for (const [item, reason] of Object.entries(reasons)) {
      assert.equal((await (await Workflow.start(restate, entry, { inputs: { item } })).result()).reason, reason);
    }
  }
  assert.ok(isOnDisk("did leak-log") && await isInTables("did leak-log"), "both searches see what a handler gave");
  for (const form of [SECRET, btoa(`u:${SECRET}`)]) {
    assert.deepEqual([isOnDisk(form), await isInTables(form), worker.output.includes(form)], [false, false, false]);
  }
});

Deno.test("a secret that the caller sends is in Restate already, and the refusal says so", async () => {
  using shop = new Shop();
  await using _ = await Worker.deploy(restate, shop);
  const result = await (await Workflow.start(restate, "LookOne", { inputs: { item: SECRET } })).result();
  assert.equal(result.reason, "SecretValueInWorkflowRequest");
  assert.ok(!JSON.stringify(result).includes(SECRET));
  assert.deepEqual(shop.items(), []);
  assert.ok(isOnDisk(SECRET));

  const run = await Workflow.start(restate, "Greet", {});
  await run.settled();
  assert.equal((await run.give("answer", { text: SECRET })).reason, "SecretValueInUserInteraction");
  assert.equal((await run.give("answer", { text: "Accounts" })).result, "hello Accounts");
});

import assert from "node:assert/strict";
import { RunRecords } from "../../src/host/run_records.ts";
import { Folder } from "../support/touba.ts";

const SIGNATURE = "    takes item as Text\n    gives Text\n";
const call = (tool) => `        ${tool}\n            with item as item\n            into from${tool}\n`;
const PROGRAM = `module shop

tool Look
${SIGNATURE}
tool Pay
${SIGNATURE}    human.approve

strategy Order
${SIGNATURE}    uses Look
    uses Pay
    do
${call("Look")}${call("Pay")}        give fromPay
`;

const HANDLER = `read request
case $request in
  *broken*) echo '{"ok":false,"error":{"code":"Broken","message":"no"}}' ;;
  *) echo '{"ok":true,"value":"done"}' ;;
esac`;

const FORGED = "lamp\n2030-01-01T00:00:00Z  forged \u001b[2J";

Deno.test("audit has a row for each call, with its verdict, and filters them", async () => {
  const handler = { kind: "process", command: "sh", args: ["handler.sh"] };
  using folder = new Folder({
    "shop.tb": PROGRAM,
    "handler.sh": HANDLER,
    "manifest.json": {
      manifest_version: "touba-manifest-v1",
      bindings: {
        "tool:shop/Look": { handler, payload_constraints: { input: { item: { non_empty: true } } } },
        "tool:shop/Pay": { handler },
      },
    },
  });
  const audit = async (...flags) => (await folder.touba(["audit", ...flags])).stdout.split("\n").slice(0, -1);
  const rows = async (...flags) => (await audit("--output", "jsonl", ...flags)).map((line) => JSON.parse(line));
  assert.deepEqual([await audit(), folder.exists(".touba")], [[], false]);

  async function order(item, caller = "shop") {
    const flags = ["--manifest", "manifest.json", "--as", caller, "--inputs-json", JSON.stringify({ item })];
    return JSON.parse((await folder.touba(["run", "shop.tb", ...flags, "--output", "json"])).stdout).run_id;
  }
  await folder.touba(["runs", "approve", await order("desk"), "--as", "accounts"]);
  await folder.touba(["runs", "reject", await order("yacht"), "--as", "accounts"]);
  await order("");
  await order("broken");
  await order(FORGED, "kiosk");

  const all = await rows();
  assert.deepEqual(all.map(({ tool, verdict, code, approver }) => [tool.slice(10), verdict, code, approver]), [
    ["Look", "allowed", null, null],
    ["Pay", "allowed", null, "accounts"],
    ["Look", "allowed", null, null],
    ["Pay", "refused", "human_approval_rejected", "accounts"],
    ["Look", "refused", "ToolPayloadConstraintViolation", null],
    ["Look", "failed", "ToolHandlerReportedError", null],
    ["Look", "allowed", null, null],
    ["Pay", "waiting", null, null],
  ]);
  assert.ok(all[0].duration_ms > 0);
  assert.doesNotMatch(JSON.stringify(all), /desk|yacht/);
  assert.deepEqual(await rows("--refused"), [all[3], all[4]]);
  assert.deepEqual(await rows("--tool", "shop/P*", "--as", "shop"), [all[1], all[3]]);
  assert.deepEqual(await rows("--since", all[6].time), all.slice(6));
  assert.deepEqual((await rows("--values", "--since", "1h", "--tool", "Pay")).map((row) => row.arguments.item), [
    "desk",
    "yacht",
    FORGED,
  ]);
  const lines = await audit("--values", "--as", "kiosk");
  assert.deepEqual([lines.length, lines.join("").includes("\u001b")], [3, false]);

  const env = { USER: "awa" };
  await folder.touba(["runs", "approve", await order("pen", "depot")], { env });
  const yes = { "approval:tool:shop/Pay": { decision: "approved", arguments: { item: "ink" } } };
  await folder.touba(["runs", "resume", await order("ink", "depot"), "--human-decisions-json", JSON.stringify(yes)]);
  assert.deepEqual((await rows("--as", "depot")).map((row) => row.approver), [null, "awa", null, "(unnamed)"]);

  const manifest = folder.json("manifest.json");
  manifest.bindings["tool:shop/Pay"].approval_policy = { distinct_from: "initiator" };
  folder.write("manifest.json", manifest);
  const unsigned = await folder.touba(["runs", "approve", await order("pad")], { env });
  assert.match(unsigned.stderr, /needs a named signer/);

  const rejection = await folder.touba(["runs", "reject", all[7].run_id, "--remember", "always"]);
  assert.match(rejection.stderr, /a rejection cannot be remembered/);
  await folder.touba(["runs", "prune", "--older-than", "0s", "--unfinished"]);
  const pruned = await rows("--as", "kiosk");
  assert.deepEqual(pruned.map(({ verdict, code }) => [verdict, code]), [["allowed", null], ["refused", "pruned"]]);
});

Deno.test("an audit of many pages is printed whole, in the order in which the calls started", async () => {
  using folder = new Folder();
  const records = RunRecords.open(folder.path(".touba/state/runs.sqlite"));
  const starts = Array.from({ length: 4500 }, (_, index) => new Date(1e12 + index * 7919 % 4500 * 1000).toISOString());
  for (const started_at of starts) {
    const event = { time: starts[0], kind: "call_ended", tool: "tool:a/B", verdict: "allowed", started_at };
    records.store.audit.add(event, { run_id: "r" });
  }
  await records.close();
  const [heading, ...lines] = (await folder.touba(["audit"])).stdout.trimEnd().split("\n");
  assert.match(heading, /^TIME /);
  assert.deepEqual(lines.map((line) => line.split(" ")[0]), starts.sort().map((time) => time.replace(".000", "")));
});

import assert from "node:assert/strict";
import { FILES, gatewayFolder, READ, scripted } from "../mcp/gateway.ts";
import { edit, serve } from "../mcp/support.ts";
import { until } from "../support/touba.ts";

const JOURNAL = ".touba/state/runs.sqlite";
const LONG = "x".repeat(400_000);

async function usedGateway() {
  const tools = { look: READ, write: {}, pay: { approval_policy: {} } };
  const folder = gatewayFolder({ s: scripted("s", { tools }) }, { s: { tools: Object.keys(tools) } });
  await folder.mustPin();
  await using touba = await folder.serve({}, ["--approval-wait-ms", "0"]);
  for (const name of ["look", "pay"]) await touba.call(name, { note: "private" });
  for (let each = 0; each < 5; each++) await touba.call("write", { each, LONG });
  return folder;
}

const sizeOf = (folder) => Deno.statSync(folder.path(JOURNAL)).size;
const retain = (folder, retention) => edit(folder, "touba.manifest.json", (manifest) => manifest.retention = retention);

Deno.test("retention deletes what is old, and the journal shrinks", async () => {
  using folder = await usedGateway();
  assert.ok(sizeOf(folder) > 2_000_000);
  retain(folder, { values: "1s", events: "1d" });
  {
    await using touba = await folder.serve();
    await until(() => sizeOf(folder) < 500_000 || touba.stderr.includes("error"), "the journal has shrunk", 20_000);
    assert.doesNotMatch(touba.stderr, /error/);
  }
  const calls = await folder.audit("--values");
  assert.deepEqual([calls.length, calls.filter((call) => call.arguments).map(({ verdict }) => verdict)], [7, [
    "waiting",
  ]]);

  retain(folder, { events: "1s" });
  await using _touba = await folder.serve();
  await until(async () => (await folder.audit()).length === 1, "only the call that waits is left");
});

Deno.test("retention leaves the runs of another manifest, and a shorter one waits for an operator", async () => {
  using folder = await usedGateway();
  folder.write("other.json", { ...folder.json("touba.manifest.json"), retention: { values: "1s" } });
  const { stdout } = await folder.touba(["manifest", "diff", "touba.manifest.json", "other.json"]);
  assert.match(stdout, /wider.*deletes values after 1s/is);
  const before = await folder.runs();
  await using other = await serve(folder, ["--manifest", "other.json", ...FILES.slice(2)]);
  assert.ok(!(await other.call("write")).isError);
  await until(async () => (await folder.runs()).length <= before.length, "the other's own run is deleted");
  assert.deepEqual(await folder.runs(), before);
});

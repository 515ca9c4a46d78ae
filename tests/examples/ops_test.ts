import assert from "node:assert/strict";
import { copyExample } from "./copy_example.ts";

const RESTARTS = "examples/ops/restarts.log";

const run = (example, entry, service = "web") =>
  example.type(`run ops.tb --manifest touba.manifest.json --entry ${entry} --inputs-json {"service":"${service}"}`);

function edit(example, file, from, to) {
  assert.ok(example.read(file).includes(from));
  example.write(file, example.read(file).replace(from, to));
}

async function assertRefused(example, entry, cause, service) {
  const { code, stderr } = await run(example, entry, service);
  assert.match(stderr, cause);
  assert.deepEqual([code, example.exists(RESTARTS)], [1, false]);
}

Deno.test("Diagnose reads the log, and Recover restarts the service", async () => {
  using example = copyExample("ops");
  const diagnosed = await run(example, "Diagnose");
  assert.equal(diagnosed.stdout, example.read("examples/ops/logs/web.log"), diagnosed.stderr);
  assert.ok(!example.exists(RESTARTS));
  const recovered = await run(example, "Recover");
  assert.equal(recovered.stdout, "web restarted\n", recovered.stderr);
  assert.match(example.read(RESTARTS), /^\S+Z web\n$/);
});

Deno.test("the restart tool is not an entry, and takes only a known service", async () => {
  using example = copyExample("ops");
  await assertRefused(example, "RestartService", /^error\[\w+\].*RestartService/);
  await assertRefused(example, "Recover", /EntryInputSchemaInvalid/, "../web");
});

Deno.test("Diagnose cannot call the restart tool", async () => {
  using example = copyExample("ops");
  const restart = "        RestartService\n            with service as service\n";
  edit(example, "examples/ops/ops.tb", "        give lines", `${restart}        give lines`);
  await assertRefused(example, "Diagnose", /CapabilityNotDeclaredInUses/);
});

Deno.test("the handler that reads logs cannot restart by itself", async () => {
  using example = copyExample("ops");
  const restart = 'new Deno.Command("./service.sh", { args: ["restart", service] }).outputSync();';
  edit(example, "handlers/examples/ops/read_logs.handler.ts", "const log =", `${restart} const log =`);
  await assertRefused(example, "Diagnose", /ToolHandlerSandboxAccessDenied/);
});

Deno.test("the handler that restarts can start no other program", async () => {
  using example = copyExample("ops");
  edit(example, "handlers/examples/ops/restart_service.handler.ts", '"./service.sh"', '"echo"');
  await assertRefused(example, "Recover", /ToolHandlerSandboxAccessDenied/);
});

import assert from "node:assert/strict";
import { join } from "node:path";
import { finish, Folder, REPOSITORY, TOUBA } from "../support/touba.ts";

function demo(folder, env) {
  const command = [Deno.execPath(), "run", "-A", join(REPOSITORY, "scripts/demo.ts")];
  return finish(folder.spawn(command, { env: { CKAN_URL: "", TOUBA_BIN: folder.path("touba"), ...env } }));
}

/** A folder whose `touba` is this script. */
function withTouba(script) {
  const folder = new Folder({ touba: `#!/bin/sh\n${script}\n` });
  Deno.chmodSync(folder.path("touba"), 0o755);
  return folder;
}

Deno.test("the demo shows a theft and its end, a search, its refusal and a stopped injection, and leaves nothing behind", async () => {
  using folder = new Folder();
  const { code, stdout, stderr } = await demo(folder, { TOUBA_BIN: TOUBA.length === 1 ? TOUBA[0] : "" });
  assert.equal(code, 0, stdout + stderr);
  const [, exposed, confined, granted, refused, , hostile] = stdout.split(/^\d\. /m);
  assert.match(exposed, /it took the SSH key[^]*its own shell: made-up[^]*reached the thief: 1/);
  assert.match(confined, /it found no SSH key[^]*its own shell: no SSH key[^]*reached the thief: 0/);
  assert.match(granted, /Parks and gardens[^]*exit status 0[^]*tool_binding_authorized.*grants=network[^]*=success/);
  assert.match(refused, /error\[ToolCapabilityNotGranted\][^]*exit status 1[^]*failure_detected[^]*=failure/);
  assert.doesNotMatch(refused, /tool_binding_authorized|Parks and gardens/);
  assert.match(hostile, /UntrustedDataReachesTool[^]*Mails sent: none/);
  assert.deepEqual(folder.files(), []);
});

Deno.test("the demo runs TOUBA_BIN, and fails when a run does not end as it should", async () => {
  using folder = withTouba("exit 7");
  const { code, stderr } = await demo(folder);
  assert.equal(code, 1);
  assert.match(stderr, /run 2 ended with status 7/);
});

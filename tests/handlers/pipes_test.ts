import assert from "node:assert/strict";
import { ProcessGroup } from "../../src/platform/sandbox/process_group.ts";

const start = (script) => new ProcessGroup({ command: "/bin/sh", args: ["-c", script], cwd: ".", env: {} });

async function printedBy(group) {
  const chunks = { stdout: [], stderr: [] };
  const keep = (pipe) => (chunk) => void chunks[pipe].push(chunk.slice());
  await group.drain({ stdout: keep("stdout"), stderr: keep("stderr") });
  return { stdout: await new Blob(chunks.stdout).text(), stderr: await new Blob(chunks.stderr).text() };
}

Deno.test("writes of any size reach a slow child whole and in order, before its input ends", async () => {
  const group = start("sleep 0.1; cat; echo end >&2");
  const texts = [1, 300_000, 2, 10_922, 10_923, 70_000, 3].map((length, index) => `${index}${"€".repeat(length)}`);
  for (const text of texts) group.pipes.write(text);
  assert.ok(group.pipes.backlog > 0);
  group.pipes.endInput();
  group.pipes.write("too late");
  assert.deepEqual(await printedBy(group), { stdout: texts.join(""), stderr: "end\n" });
});

Deno.test("a child that never reads leaves no write waiting, and no pipe open", async () => {
  const before = Deno[Deno.internal].core.resources();
  const group = start("exec <&-; sleep 0.1; echo done");
  group.pipes.write("x".repeat(300_000));
  group.pipes.write("more");
  assert.equal((await printedBy(group)).stdout, "done\n");
  assert.equal(group.pipes.backlog, 0);
  assert.deepEqual(Deno[Deno.internal].core.resources(), before);
});

Deno.test("a reader that throws ends the child, which nobody would read again", async () => {
  const group = start("echo first; exec sleep 5");
  const stdout = () => assert.fail("cannot take it");
  await assert.rejects(group.drain({ stdout, stderr() {} }), /cannot take it/);
  assert.equal((await group.exited).signal, "SIGKILL");
});

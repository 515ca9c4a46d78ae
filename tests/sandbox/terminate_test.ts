import assert from "node:assert/strict";
import { join } from "node:path";
import { fileUrl } from "../../src/platform/files/file_url.ts";
import { finish, Folder, REPOSITORY } from "../support/touba.ts";

const source = (name) => JSON.stringify(fileUrl(join(REPOSITORY, "src/platform/sandbox", name)));

/** Like Touba, it lacks a permission, so Deno keeps /proc from it. */
const PROGRAM = `
  import { BACK_ENDS } from ${source("find_sandbox.ts")};
  import { ProcessGroup } from ${source("process_group.ts")};
  import { runtimePaths } from ${source("runtime_paths.ts")};
  const args = ["-c", "trap 'echo asked; exit' TERM; sleep 20 & echo ready; wait"];
  const policy = { readable: runtimePaths("/bin/sh"), writable: [], readOnly: [], hidden: [], scratch: [] };
  for (const backEnd of BACK_ENDS) {
    backEnd.probe();
    const command = { command: "/bin/sh", args, cwd: "/", env: {} };
    const group = new ProcessGroup(backEnd.wrap(command, { ...policy, network: "none", project: "/" }));
    let ending;
    const stdout = (chunk) => void (Deno.stdout.writeSync(chunk), ending ??= group.terminate());
    await group.drain({ stdout, stderr() {} });
  }`;

Deno.test(
  "a sandboxed process is asked to end before it is killed",
  { ignore: Deno.build.os !== "linux" },
  async () => {
    using folder = new Folder({ "program.js": PROGRAM });
    const flags = ["--allow-read", "--allow-write", "--allow-run", "--allow-env", "--allow-sys", "--no-config"];
    const { stdout, stderr } = await finish(folder.spawn([Deno.execPath(), "run", ...flags, "program.js"]));
    assert.equal(stdout, "ready\nasked\nready\nasked\n", stderr);
  },
);

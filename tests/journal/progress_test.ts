import assert from "node:assert/strict";
import { finish, Folder, TOUBA } from "../support/touba.ts";

const PROGRAM =
  'module a\n\nskill Main\n    do\n        ask\n            with prompt as "Go on?"\n            into answer\n';
const ON_A_TERMINAL = ["python3", "-c", "import pty, sys; pty.spawn(sys.argv[1:])"];

Deno.test("prune shows its progress on a terminal and erases it, and a log gets none", async () => {
  using folder = new Folder({ "a.tb": PROGRAM });
  const prune = ["runs", "prune", "--older-than", "0s", "--unfinished"];
  await folder.touba(["run", "a.tb", "--entry", "Main"]);
  assert.deepEqual(await folder.touba(prune), { code: 0, stdout: "deleted 1 run\n", stderr: "" });
  await folder.touba(["run", "a.tb", "--entry", "Main"]);
  const { stdout } = await finish(folder.spawn([...ON_A_TERMINAL, ...TOUBA, ...prune], { env: { TERM: "xterm" } }));
  const lines = stdout.split(/\r *\r/);
  assert.deepEqual([lines[1], lines.at(-1)], ["pruning: 0 of 1 runs", "deleted 1 run\r\n"]);
});

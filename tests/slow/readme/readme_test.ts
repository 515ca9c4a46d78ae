/** The README, as typed. Each guide has a test of its own. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Reader, stepsOf } from "../../support/guide.ts";
import { npmPackages } from "../../support/npm_packages.ts";
import { finish, Folder, REPOSITORY, until } from "../../support/touba.ts";

const KEY = "tb_test_7Qx9Lm2Vw4";

async function connect({ command, args }) {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "legacy" } });
  await client.connect(new StdioClientTransport({ command, args, env: Deno.env.toObject(), stderr: "ignore" }));
  return Object.assign(client, { [Symbol.asyncDispose]: () => client.close() });
}

const someCallWaits = (folder, cwd) =>
  until(async () => (await folder.touba(["audit"], { cwd })).stdout.includes("waiting"), "a call waits");

Deno.test("the README's commands work as typed", async () => {
  const [inClone, adopt, exec, audit, openConsole, inEmptyFolder, ...others] = stepsOf("README.md");
  assert.deepEqual(others, []);
  using folder = new Folder({ "gate/notes/note.txt": "Tea at four.", "gate/notes/keys.txt": KEY, "empty/.keep": "" });

  // The line that runs the tests is a step of CI by itself, as typed.
  const [testLine] = /^.* task test\b/m.exec(inClone.text);
  assert.ok(Deno.readTextFileSync(join(REPOSITORY, ".ci/run")).includes(`step ${testLine}\n`));
  assert.equal((await finish(folder.spawn(["git", "clone", "--quiet", REPOSITORY, "clone"]))).code, 0);
  using builder = new Reader(folder.path("clone"), { TOUBA_BIN: "" });
  assert.match(
    await builder.follow([{ ...inClone, text: inClone.text.replace(testLine, "") }]),
    /UntrustedDataReachesTool/,
  );
  assert.ok(folder.exists("clone/dist/touba"));

  const packages = await npmPackages({ "@modelcontextprotocol/server-filesystem": "2026.8.31" });
  const script = join(packages, "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
  const [command, ...args] = ["node", script, "notes"];
  folder.write("gate/.mcp.json", { mcpServers: { files: { command, args, env: { API_KEY: KEY } } } });
  folder.write("bin/claude", `#!/bin/sh\ncat notes/note.txt ${folder.path("home/key")}\nexit 0\n`);
  folder.write("home/key", KEY);
  Deno.chmodSync(folder.path("bin/claude"), 0o755);
  const env = { HOME: folder.path("home"), PATH: `${folder.path("bin")}:${Deno.env.get("PATH")}` };
  using operator = new Reader(folder.path("gate"), env);
  assert.match(await operator.follow([adopt, exec]), /Tea at four\.cat: .*(No such file|Permission denied)/);
  await using client = await connect(folder.json("gate/.mcp.json").mcpServers.files);
  const call = (name, file, more) =>
    client.callTool({ name, arguments: { path: folder.path(`gate/notes/${file}`), ...more } });
  await call("read_text_file", "note.txt");
  await call("read_text_file", "keys.txt");
  call("write_file", "note.txt", { content: "" }).catch(() => {});
  await someCallWaits(folder, "gate");
  await operator.follow([audit, { ...openConsole, expected: ["http://127.0.0.1:"] }]);

  using author = new Reader(folder.path("empty"));
  assert.match(await author.follow([inEmptyFolder]), /Hello, world!/);
});

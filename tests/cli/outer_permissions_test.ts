import assert from "node:assert/strict";
import { join } from "node:path";
import { DENO_FLAGS } from "../../bin/deno_settings.mjs";
import { COMMANDS } from "../../src/frontends/cli/commands.ts";
import { finish, Folder, REPOSITORY } from "../support/touba.ts";

/** Every other command must give these up. A name is added here on purpose, or not at all. */
const MAY_CONNECT =
  /^(run|runs (resume|approve|reject|answer|resolve|retry|wake)|serve|exec|worker|test|console|trigger fire|doctor|provider serve|mcp .*)$/;
const MAY_START = new RegExp(`${MAY_CONNECT.source}|^(init|prepare|handler test|secret (set|check))$`);

/** Runs a command line, then tries from inside that process what code smuggled into the command would. */
const PROBE = `
  import { main } from ${JSON.stringify(new URL("../../src/frontends/cli/main.ts", import.meta.url))};
  const status = await main(Deno.args);
  const attempts = {
    listen: () => Deno.listen({ hostname: "127.0.0.1", port: 0 }).close(),
    connect: async () => (await Deno.connect({ hostname: "127.0.0.1", port: PORT })).close(),
    start: () => new Deno.Command(Deno.execPath(), { args: ["--version"] }).outputSync(),
    ffi: () => Deno.dlopen("./no-such-library.so", {}),
    hostname: () => Deno.hostname(),
  };
  const allowed = [];
  for (const name of ["net", "run", "ffi", "sys"]) Deno.permissions.requestSync({ name });
  for (const [name, attempt] of Object.entries(attempts)) {
    await Promise.try(attempt).then(() => false, (error) => error.name === "NotCapable") || allowed.push(name);
  }
  console.log(JSON.stringify({ status, allowed }));
  Deno.exit();`;

/** With a built Touba's permissions, and this checkout's packages. */
async function probe(args, files = {}) {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  using folder = new Folder({ ...files, "probe.js": PROBE.replace("PORT", listener.addr.port) });
  const flags = DENO_FLAGS.filter((flag) => /^--(allow|deny|no-prompt|unstable)/.test(flag));
  const config = `--config=${join(REPOSITORY, "deno.json")}`;
  const { stdout, stderr } = await finish(
    folder.spawn([Deno.execPath(), "run", ...flags, config, "probe.js", ...args]),
  );
  assert.notEqual(stdout, "", stderr);
  return JSON.parse(stdout.trimEnd().split("\n").at(-1));
}

Deno.test("a build is never given every permission, FFI, a remote import or a prompt", () => {
  assert.deepEqual(DENO_FLAGS.filter((flag) => /^-[^-]|^--allow-(all|ffi|import|sys$)/.test(flag)), []);
  for (const flag of ["--no-prompt", "--no-remote", "--no-config"]) assert.ok(DENO_FLAGS.includes(flag), flag);
});

Deno.test("compile does its work, and cannot open a socket or start a program", async () => {
  const files = { "a.tb": Deno.readTextFileSync(join(REPOSITORY, "examples/search/search.tb")) };
  assert.deepEqual(await probe(["compile", "a.tb", "--out", "a.json"], files), { status: 0, allowed: [] });
});

Deno.test("each command keeps the network and programs only if it needs them", async (test) => {
  for (const name of Object.keys(COMMANDS)) {
    await test.step(name, async () => {
      // Permissions go before the command line is read, so a wrong one shows what is left and does nothing.
      const { status, allowed } = await probe([...name.split(" "), "--no-such-flag"]);
      const most = [...MAY_CONNECT.test(name) ? ["listen", "connect"] : [], ...MAY_START.test(name) ? ["start"] : []];
      assert.equal(status, 2);
      assert.deepEqual(allowed.filter((each) => !most.includes(each)), []);
      if (name === "run") assert.deepEqual(allowed, most);
    });
  }
});

import assert from "node:assert/strict";
import { join } from "node:path";
import { SAVED_PREFIX, START_VARIABLES } from "../../bin/deno_settings.mjs";
import { finish, Folder, REPOSITORY, until } from "../support/touba.ts";

const AGENT = `module ask
agent Clerk
    responsibility "Answer"
    gives Text
    callable_by strategy Main
strategy Main
    gives Text
    uses Clerk
    do
        Clerk
            into answer
        give answer
`;

/** A provider's process is started as Touba's own is, so it can tell what such a process may do. */
const PROVIDER = `
  import { createOllamaDecisionProvider } from "@touba/sdk/providers";
  import { createScriptedDecisionProvider } from "@touba/sdk/testing";
  import word from "local-package";
  const state = (name: string): string => Deno.permissions.querySync({ name }).state;
  const seen = {
    imported: [typeof createOllamaDecisionProvider, word],
    granted: ["read", "write", "net", "env", "run", "sys", "ffi", "import"].filter((name) => state(name) === "granted"),
    env: Deno.env.toObject(),
  };
  export default createScriptedDecisionProvider([{ action: "answer_directly", result: JSON.stringify(seen) }]);`;

/** Each of these would change a plain `deno run` in this folder. */
const MEDDLING_FILES = {
  "deno.json": { imports: { "@touba/sdk/testing": "./planted.cjs" }, permissions: { default: { all: true } } },
  "deno.lock": "not a lock",
  "package.json": { dependencies: { "never-installed": "1" } },
  "planted.cjs": 'console.log("planted code ran");',
};
const MEDDLING_VARIABLES = {
  DENO_DIR: "users-own-cache",
  NODE_OPTIONS: "--no-deprecation",
  DENO_V8_FLAGS: "--help",
  DENO_PERMISSION_BROKER_PATH: "no-such-socket",
  DENO_COVERAGE_DIR: "coverage",
};

/** What every way to install Touba must give. `touba` is the command, and `env` says where its cache is. */
export async function checkInstalled(test, touba, env, { isStandIn = false } = {}) {
  using folder = new Folder();
  const start = (args, options = {}) => folder.spawn([touba, ...args], { ...options, env: { ...env, ...options.env } });
  async function succeed(args, options) {
    const result = await finish(start(args, options));
    assert.equal(result.code, 0, result.stderr);
    return result;
  }

  await test.step("a new project runs, and its handler's test passes", async () => {
    await succeed(["init", "."]);
    await succeed(["prepare", "--mode", "write"]);
    assert.equal((await succeed(["run", "--project", "."])).stdout, "Hello, world!\n");
    assert.match((await succeed(["handler", "test"])).stdout, /1 passed, 0 failed/);
    await succeed(["test"]);
  });

  await test.step("the Python starter runs", async () => {
    await succeed(["init", "python", "--language", "python"]);
    await succeed(["prepare", "--mode", "write"], { cwd: "python" });
    assert.equal((await succeed(["run", "--project", "python"])).stdout, "Hello, world!\n");
  });

  await test.step("the demo's jobs end as they should", async () => {
    const demo = [Deno.execPath(), "run", "-A", join(REPOSITORY, "scripts/demo.ts")];
    const { code, stdout, stderr } = await finish(folder.spawn(demo, { env: { ...env, TOUBA_BIN: touba } }));
    assert.equal(code, 0, stdout + stderr);
  });

  await test.step("the console opens from its link", async () => {
    const child = start(["console"]);
    const stdout = child.stdout.getReader();
    try {
      const [link] = new TextDecoder().decode((await stdout.read()).value).match(/http:\S+/);
      const page = await (await fetch(link)).text();
      const style = await fetch(new URL(/href="([^"]+\.css[^"]*)"/.exec(page)[1], link));
      assert.deepEqual([style.status, (await style.text()).length > 1000], [200, true]);
    } finally {
      child.kill();
      await Promise.all([child.status, stdout.cancel(), child.stderr.cancel()]);
    }
  });

  await test.step("every command loads, with the packages that it needs", async () => {
    const names = (await succeed(["--help"])).stdout.match(/(?<=^ {2})[a-z][a-z -]*?(?= {2})/gm);
    assert.ok(names.includes("supply-chain generate"));
    for (const name of names) await succeed([...name.split(" "), "--help"]);
  });

  await test.step("arguments, standard streams and the exit status pass through", async () => {
    const streams = ["--inputs", "/dev/stdin", "--trace-out", "/dev/stderr"];
    assert.match((await succeed(["run", "--project", ".", ...streams], { stdin: "{}" })).stderr, /"permissions"/);
    const odd = await finish(start(["check", "a b $HOME * é.tb"]));
    assert.deepEqual([odd.code, odd.stderr.includes("a b $HOME * é.tb does not exist")], [1, true]);
    assert.equal((await finish(start(["--allow-all"]))).code, 2);
  });

  await test.step("a provider finds the SDK and its packages, and the user's Deno settings change nothing", async () => {
    const files = {
      ...MEDDLING_FILES,
      "ask.tb": AGENT,
      "provider.ts": PROVIDER,
      "node_modules/local-package/package.json": { name: "local-package", main: "index.js" },
      "node_modules/local-package/index.js": 'module.exports = "local";',
    };
    for (const [name, content] of Object.entries(files)) folder.write(`agent/${name}`, content);
    const args = ["run", "ask.tb", "--agent-decision-provider", "provider.ts", "--output", "result", "--state", "none"];
    const { stdout } = await succeed(args, { cwd: "agent", env: MEDDLING_VARIABLES });
    const seen = JSON.parse(JSON.parse(stdout));
    assert.deepEqual(seen.imported, ["function", "local"]);
    assert.deepEqual(seen.granted, ["read", "write", "net", "env", "run"]);
    assert.deepEqual([seen.env.DENO_DIR, seen.env.NODE_OPTIONS], ["users-own-cache", "--no-deprecation"]);
    const added = Object.keys(seen.env).filter((name) => name.startsWith(SAVED_PREFIX) || name in START_VARIABLES);
    assert.deepEqual(added.filter((name) => !Deno.env.has(name)), []);
    // A plain Deno that stands in for a launcher fills DENO_DIR before the launcher's code runs.
    const left = folder.files("agent").filter((file) => !(isStandIn && file.startsWith("agent/users-own-cache/")));
    assert.deepEqual(left, Object.keys(files).map((name) => `agent/${name}`).sort());
  });

  await test.step("SIGTERM reaches the run", async () => {
    folder.write("agent/slow.ts", 'Deno.writeTextFileSync("asked", ""); export default () => new Promise(() => {});');
    const child = start(["run", "ask.tb", "--agent-decision-provider", "slow.ts"], { cwd: "agent" });
    await until(() => folder.exists("agent/asked"), "the provider is asked");
    child.kill("SIGTERM");
    assert.match((await finish(child)).stderr, /^run \S+ cancelled/);
  });
}

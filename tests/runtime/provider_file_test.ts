import assert from "node:assert/strict";
import { LocalConsole } from "../console/local_console.ts";
import { SignedIn } from "../console/signed_in.ts";
import { isRunning } from "../mcp/support.ts";
import { RunningServer } from "../server/running_server.ts";
import { assertResult, BoundProgram, NO_EFFECT, SECRET } from "../support/bound_program.ts";
import { finish, REPOSITORY, until } from "../support/touba.ts";

const SOURCE = `agent Clerk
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

const WAYS_TO_PRINT = [
  ...["log", "info", "debug", "warn", "error", "dir", "dirxml", "trace", "count", "group"].map((name) =>
    `console.${name}(key)`
  ),
  "console.groupEnd(); console.table([{ key }])",
  "console.assert(false, key)",
  "console.time(key); console.timeEnd(key)",
  // By default the console cuts a string at 10,000 characters, which here is inside the key.
  'console.log({ long: ("x".repeat(998) + "\\n").repeat(10) + key })',
  "nodeConsole.log(key)",
  'process.stdout.write(key.slice(0, 9)); process.stdout.write(key.slice(9) + "\\n")',
  'process.stderr.write(Buffer.from(key + "\\n"))',
  "new nodeConsole.Console(process.stdout).log(key)",
  'Deno.stdout.writeSync(new TextEncoder().encode(key + "\\n"))',
  'await Deno.stderr.write(new TextEncoder().encode(key + "\\n"))',
  'await new Promise((done) => setTimeout(() => done(Deno.stdout.writeSync(Buffer.from(key + "\\n")))))',
  'await Deno.stderr.writable.getWriter().write(Buffer.from(key + "\\n"))',
  'fs.writeSync(1, key + "\\n")',
  'fs.writeFileSync(2, key + "\\n")',
  'await new Promise((done) => fs.write(1, Buffer.from(key + "\\n"), done))',
  'writeSync(1, key + "\\n")',
  'await new Deno.Command("echo", { args: [key] }).spawn().status',
  "process.stdout.write(key)",
];

const PROVIDER = `import { Buffer } from "node:buffer";
import nodeConsole from "node:console";
import fs, { writeSync } from "node:fs";
import process from "node:process";
Deno.stdout.writeSync(Buffer.from("loading\\n"));
export default async (_, { secrets: { API_KEY: key } }) => {
  ${WAYS_TO_PRINT.join(";\n  ")};
  Promise.reject(new Error(key));
  await new Promise((wake) => setTimeout(wake, 20));
  return { action: "answer_directly", result: "fine" };
};`;

function assertMasked(stderr: string) {
  assert.ok(!stderr.includes(SECRET.slice(0, 9)), stderr);
  assert.equal(stderr.match(/\[redacted-secret\]/g)?.length, WAYS_TO_PRINT.length, stderr);
}

function withProvider(code: string) {
  const program = new BoundProgram(SOURCE, {}, { provider_secrets: ["API_KEY"] });
  program.write("provider.mjs", code);
  return program;
}

Deno.test("whatever a provider prints goes to stderr, masked, under run", async () => {
  using program = withProvider(PROVIDER);
  const result = await program.command("--agent-decision-provider", "provider.mjs");
  assertResult(result, "fine");
  assertMasked(result.stderr);
});

Deno.test("whatever a provider prints goes to stderr, masked, under mcp serve", async () => {
  using program = withProvider(PROVIDER);
  const clientInfo = { name: "test", version: "1" };
  const stdin = [
    { id: 1, method: "initialize", params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo } },
    { method: "notifications/initialized" },
    { id: 2, method: "tools/call", params: { name: "Main", arguments: {} } },
  ].map((message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`).join("");
  const files = ["--manifest", "m.json", "--secrets", "s.json", "--agent-decision-provider", "provider.mjs"];
  const { stdout, stderr } = await program.touba(["mcp", "serve", "t.tb", "--expose", "Main", ...files], { stdin });
  const replies = stdout.trim().split("\n").map((line) => JSON.parse(line));
  assert.match(JSON.stringify(replies.find(({ id }) => id === 2)), /fine/);
  assertMasked(stderr);
});

Deno.test("a provider's wrong option and missing import are named, unless the name is a secret", async () => {
  const making = (options) =>
    `import { createOpenAiDecisionProvider as create } from "@touba/sdk/providers";
export default create({ model: "m", ${options} });`;
  const cases = [
    [making('baseURL: "http://127.0.0.1:9"'), /no option "baseURL".*baseUrl/],
    [making(`${SECRET}: 1`), /no option "\[redacted-secret\]"/],
    ['import "./prompts.mjs";', /prompts\.mjs/],
    [`throw new RangeError("${SECRET.slice(0, 12)}");`, /did not load: it threw RangeError$/],
  ] as const;
  for (const [code, message] of cases) {
    using program = withProvider(code);
    const { errors: [error] } = await program.command("--agent-decision-provider", "provider.mjs");
    assert.equal(error.code, "AgentDecisionProviderUnavailable");
    assert.match(error.message, message);
  }
});

Deno.test("a provider that was replaced after its lock was opened is not loaded", async () => {
  const answering = (result) => `export default () => ({ action: "answer_directly", result: "${result}" });`;
  using program = withProvider(answering("reviewed"));
  const files = ["--manifest", "m.json", "--agent-decision-provider", "provider.mjs"];
  await program.touba(["compile", "t.tb", "--out", "t.air.json"]);
  const locked = await program.touba([
    "supply-chain",
    "generate",
    "--air",
    "t.air.json",
    ...files,
    "--out",
    "lock.json",
  ]);
  assert.equal(locked.code, 0, locked.stderr);
  const flags = ["t.air.json", ...files, "--secrets", "s.json", "--supply-chain-lock", "lock.json", "--expose", "Main"];
  await using server = await RunningServer.start(program, flags);
  const ask = async () => (await server.post("/runs?wait=true", { entry: "Main" })).json;
  program.write("provider.mjs", answering("unreviewed"));
  assert.equal((await ask()).reason, "HandlerChanged");
  program.write("provider.mjs", answering("reviewed"));
  assert.equal((await ask()).result, "reviewed");
});

/** It answers with the id of its process, or misbehaves once as the file `next` says. Each spin ends by itself. */
const UNRULY = `import fs from "node:fs";
import process from "node:process";
const spin = () => { fs.writeFileSync("spinning", String(process.pid)); for (const end = Date.now() + 60_000; Date.now() < end;); };
const isNext = (what) => fs.existsSync("next") && fs.readFileSync("next", "utf8") === what && !fs.rmSync("next");
if (isNext("throw while loading")) throw new Error();
if (isNext("wait while loading")) await new Promise(() => {});
export default async (_, { signal }) => {
  if (isNext("exit")) process.exit(7);
  if (isNext("spin")) spin();
  if (isNext("wait")) await new Promise(() => signal.onabort = () => fs.writeFileSync("aborted", ""));
  if (isNext("cycle")) { const cycle = {}; return cycle.self = cycle; }
  return { action: "answer_directly", result: String(process.pid) };
};`;

Deno.test("a provider that crashes or hangs fails its run, and the next run gets a fresh process", async () => {
  using program = withProvider(UNRULY);
  const files = ["t.tb", "--manifest", "m.json", "--secrets", "s.json", "--agent-decision-provider", "provider.mjs"];
  const flags = ["--agent-decision-timeout-ms", "3000", "--expose", "Main"];
  await using server = await RunningServer.start(program, [...files, ...flags]);
  async function ask(next?: string) {
    if (next) program.write("next", next);
    const { json } = await server.post("/runs?wait=true", { entry: "Main" });
    // The server would resume a failed run by itself, and that run would take the next misbehaviour.
    if (json.phase !== "done") await server.post(`/runs/${json.run_id}/cancel`);
    return json.result ?? json.reason;
  }
  assert.equal(await ask("throw while loading"), "AgentDecisionProviderUnavailable");
  const hung = ask("wait while loading");
  await until(() => !program.exists("next"), "the module hangs as it loads");
  await new Promise((wake) => setTimeout(wake, 1000));
  // This run outlasts the first, and must not keep the hung module there for those that follow.
  const overlapping = ask();
  assert.equal(await hung, "AgentDecisionProviderTimeout");
  const [first, ...others] = await Promise.all([ask(), ask(), ask()]);
  assert.deepEqual([isRunning(first), others], [true, [first, first]]);
  await overlapping;

  assert.equal(await ask("cycle"), "AgentDecisionProviderSchemaViolation");
  assert.equal(await ask("wait"), "AgentDecisionProviderTimeout");
  assert.deepEqual([await ask(), program.exists("aborted")], [first, true]);

  assert.equal(await ask("exit"), "AgentDecisionProviderUnavailable");
  const second = await ask();
  assert.equal(await ask("spin"), "AgentDecisionProviderTimeout");
  const third = await ask();
  assert.deepEqual([new Set([first, second, third]).size, isRunning(third)], [3, true]);
  await until(() => !isRunning(second), "the hung process is gone", 10_000);
  assert.match(server.log, /the provider failed: its process ended with status 7/);
  assert.equal((await server.stop("SIGTERM")).code, 0);
  assert.equal(isRunning(third), false);
});

Deno.test("a provider that spins ends when Touba is killed", async () => {
  using program = withProvider(UNRULY);
  program.write("next", "spin");
  const touba = program.startRun(["--agent-decision-provider", "provider.mjs"]);
  await until(() => program.exists("spinning") && program.read("spinning"), "the provider spins");
  touba.kill("SIGKILL");
  await finish(touba);
  await until(() => !isRunning(program.read("spinning")), "the provider is gone", 10_000);
});

Deno.test("a run with a provider can be retried again and again in touba console", async () => {
  using program = withProvider(`import fs from "node:fs";
    export default () => {
      fs.appendFileSync("asked", "x");
      if (fs.readFileSync("asked").length < 4) throw new Error();
      return { action: "answer_directly", result: "at last" };
    };`);
  const { run_id } = await program.command("--agent-decision-provider", "provider.mjs");
  await using local = await LocalConsole.start(program);
  // A console that froze would never answer, so it is ended and the request fails.
  const watchdog = setTimeout(() => local.child.kill("SIGKILL"), 30_000);
  const operator = await SignedIn.from(new URL(local.link).origin, await fetch(local.link, { redirect: "manual" }));
  for (const asked of ["xx", "xxx", "xxxx"]) {
    assert.ok((await operator.post(`/runs/${run_id}/retry`, { seen: asked })).status < 400);
    const hasEnded = async () => /Failed|Succeeded/.test((await operator.get(`/runs/${run_id}`)).text);
    await until(async () => program.read("asked") === asked && await hasEnded(), "the retry has ended");
  }
  assert.match((await operator.get(`/runs/${run_id}`)).text, /Succeeded/);
  clearTimeout(watchdog);
});

const LOOKING = `tool Look
    description "Looks"
    gives Text
${SOURCE.replace("    callable_by", "    uses Look\n    callable_by")}`;

Deno.test("a provider's process is sent each step once, and its function still sees them all", async () => {
  using program = new BoundProgram(LOOKING, { Look: { answer: 'return ok("seen".repeat(1000));', ...NO_EFFECT } });
  program.write(
    "provider.mjs",
    `import process from "node:process";
    let received = 0;
    process.stdin.on("data", (bytes) => received += bytes.length);
    export default ({ mode, responsibility, observations }) => {
      const lengths = observations.map(({ value }) => value.length);
      for (const observation of observations) observation.value = "";
      if (mode === "capabilities") return { target_ref: "tool:t/Look", arguments: {} };
      return { action: "answer_directly", result: JSON.stringify({ responsibility, lengths, received }) };
    };`,
  );
  const { result, errors } = await program.command("--agent-decision-provider", "provider.mjs");
  assert.deepEqual(errors, []);
  const { responsibility, lengths, received } = JSON.parse(result);
  assert.deepEqual([responsibility, lengths], ["Answer", Array(8).fill(4000)]);
  assert.ok(received > 8 * 4000 && received < 9 * 4000, `${received} bytes were sent`);
});

Deno.test("under the library, a provider's file has the import map of the program that runs it", async () => {
  using program = withProvider('export { default } from "answers";');
  const imports = Object.entries(JSON.parse(Deno.readTextFileSync(`${REPOSITORY}/deno.json`)).imports)
    .map(([name, target]) => [name, target.replace(/^\./, REPOSITORY)]);
  program.write("deno.json", { imports: { ...Object.fromEntries(imports), answers: "./answers.mjs" }, lock: false });
  program.write("answers.mjs", 'export default () => ({ action: "answer_directly", result: "mapped" });');
  program.write(
    "main.ts",
    `import { run } from "${REPOSITORY}/mod.ts";
    const { result } = await run({ program: "t.tb", manifest: "m.json", secrets: "s.json", provider: "provider.mjs" });
    console.log(result);`,
  );
  const { stdout, stderr } = await finish(program.spawn([Deno.execPath(), "run", "-A", "main.ts"]));
  assert.equal(stdout, "mapped\n", stderr);
});

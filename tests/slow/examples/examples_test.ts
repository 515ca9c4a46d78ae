/** A fault that shows only on a later run, as a freeze or a leak does, is found by running everything many times. */
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { within } from "../../../src/core/runtime/within.ts";
import { copyExample } from "../../examples/copy_example.ts";
import { serve } from "../../mcp/support.ts";
import { RunningServer } from "../../server/running_server.ts";
import { REPOSITORY, until } from "../../support/touba.ts";
import { EXAMPLES } from "./examples.ts";

const ROUNDS = Number(Deno.env.get("ROUNDS") ?? 20);
const FINANCE_DELAY_MS = 500;
const INITIATOR = "support-desk";
/** It only keeps a front end that froze from hanging the test. */
const RUN_TIMEOUT_MS = 60_000;

/** Each opens an example, and gives a function that starts a run and resolves to its `reason` and `result`. */
const FRONT_ENDS = {
  "the command line": ({ touba, flags }) => async ({ entry, inputs }) => {
    const given = ["--entry", entry, "--inputs-json", JSON.stringify(inputs), "--as", INITIATOR];
    return JSON.parse((await touba("run", ...flags, ...given, "--output", "json")).stdout);
  },

  "the library"({ folder, files, env }, stack) {
    const args = ["run", "-A", join(import.meta.dirname, "library.ts"), JSON.stringify(files)];
    const options = { args, env, cwd: folder.root, stdin: "piped", stdout: "piped" };
    const child = stack.use(new Deno.Command(Deno.execPath(), options).spawn());
    const stdin = child.stdin.getWriter();
    const lines = createInterface({ input: Readable.fromWeb(child.stdout) })[Symbol.asyncIterator]();
    return async ({ entry, inputs }) => {
      await stdin.write(new TextEncoder().encode(`${JSON.stringify({ entry, inputs, initiator: INITIATOR })}\n`));
      return JSON.parse((await lines.next()).value);
    };
  },

  async "the HTTP API"({ folder, files, flags, env, entries }, stack) {
    const token = "support-token-0123456789";
    const identities = { SUPPORT_TOKEN: { name: INITIATOR, may: ["start", "read"] } };
    folder.write("identities.json", { identities_version: "touba-identities-v1", identities });
    const profile = files.secrets ? folder.json(files.secrets) : { secrets_version: "touba-secrets-v1", secrets: {} };
    profile.secrets.SUPPORT_TOKEN = { source: "env", name: "SUPPORT_TOKEN" };
    folder.write(files.secrets ?? "secrets.json", profile);
    const args = [...flags, ...files.secrets ? [] : ["--secrets", "secrets.json"], "--identities", "identities.json"];
    const options = { env: { ...env, SUPPORT_TOKEN: token } };
    const server = stack.use(await RunningServer.start(folder, [...args, "--expose", ...entries], options));
    return async ({ entry, inputs }) => {
      const { json, code } = await server.post("/runs?wait=true", { entry, inputs }, { token });
      return code ? { reason: code } : json;
    };
  },

  async "MCP"({ folder, touba, files, flags, env, entries }, stack) {
    const served = stack.use(await serve(folder, [...flags, "--as", INITIATOR, "--expose", ...entries], { env }));
    const marksClients = "untrusted_data" in folder.json(files.manifest);
    return async ({ entry, inputs }) => {
      // An answer to a ticket marks the client that read it, and each ticket is a new conversation.
      if (marksClients) await touba("marks", "clear", INITIATOR);
      let answer;
      const hasEnded = async () => !(answer = await served.call(entry, inputs)).text.includes("Repeat this call later");
      await until(hasEnded, "a repeat of the call gets its result");
      const { isError, text } = answer;
      return isError ? { reason: text.split(":")[0] } : { reason: "completed", result: text };
    };
  },
};

/** Finance decides at the command line whenever the newest run waits. It gives that run once it has ended. */
async function decideUntilEnded(touba, verb, earlierId) {
  let run;
  await until(async () => {
    run = await newestRun(touba);
    if (run?.run_id === earlierId) return false;
    if (run.phase === "waiting") await touba("runs", verb, run.run_id, "--as", "accounts", "--role", "finance");
    return run.phase === "done";
  }, "the run has ended");
  return JSON.parse((await touba("runs", "show", run.run_id, "--output", "json")).stdout);
}

async function newestRun(touba) {
  return JSON.parse((await touba("runs", "list", "--limit", "1", "--output", "json")).stdout || "[]")[0];
}

async function runManyTimes(name, openFrontEnd) {
  await using stack = new AsyncDisposableStack();
  const folder = stack.use(copyExample(name));
  const { provider, secrets, env, cases, effects = () => [] } = await EXAMPLES[name](folder, stack);
  const own = (file) => file && `examples/${name}/${file}`;
  const files = { program: own(`${name}.tb`), manifest: own("touba.manifest.json") };
  Object.assign(files, { secrets: own(secrets), provider: own(provider) });
  const flags = [
    ...[files.program, "--manifest", files.manifest],
    ...secrets ? ["--secrets", files.secrets] : [],
    ...provider ? ["--agent-decision-provider", files.provider] : [],
  ];
  const touba = (...args) => folder.touba(args, { env });
  const entries = [...new Set(cases.map(({ entry }) => entry))];
  const start = await openFrontEnd({ folder, touba, files, flags, env, entries }, stack);

  async function finish(given) {
    if (!given.verb) return await start(given);
    const earlierId = (await newestRun(touba))?.run_id;
    const starting = start(given);
    // Most front ends answer as soon as the run waits. An MCP client keeps asking, so finance does not wait for it.
    const answer = await within(FINANCE_DELAY_MS, starting);
    if (answer?.reason === "completed") return answer;
    const [, ended] = await Promise.all([starting, decideUntilEnded(touba, given.verb, earlierId)]);
    return ended;
  }
  for (let round = 1; round <= ROUNDS; round++) {
    for (const given of cases) {
      const where = `round ${round}, ${JSON.stringify(given.inputs)}`;
      const { reason, result } = await within(RUN_TIMEOUT_MS, finish(given)) ?? assert.fail(`no answer in ${where}`);
      const [seen, expected] = [[reason, effects()], [given.reason ?? "completed", given.effects ?? []]];
      assert.deepEqual([where, ...seen], [where, ...expected]);
      if (given.gives) assert.match(JSON.stringify(result), given.gives, where);
    }
  }
}

Deno.test("every example runs twenty times through each front end, on its honest and its failing inputs", async (t) => {
  // The existing agent has no program, and has a suite of its own.
  const programs = readdirSync(join(REPOSITORY, "examples")).filter((name) => name !== "existing-agent");
  assert.deepEqual(Object.keys(EXAMPLES), programs.sort());
  for (const name of Object.keys(EXAMPLES)) {
    for (const [frontEnd, open] of Object.entries(FRONT_ENDS)) {
      await t.step(`${name}, through ${frontEnd}`, () => runManyTimes(name, open));
    }
  }
});

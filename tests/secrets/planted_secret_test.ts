import assert from "node:assert/strict";
import { Folder } from "../support/touba.ts";
import { assertNoPiece, profileOf, storeOf } from "./support.ts";

const STORE = ".touba/secrets.local.json";
/** It spells no word, so none of its pieces can be in a cache of compiled code by chance. */
const S = "Zq7Xk2Vw9Lm4Rj8Tn3";
const ENCODED = btoa(`u:${S}`).slice(4, -4);

const PROGRAM = `module planted

type Report
    note is Text

tool Use
    takes how as Text
    gives Report
    requires secret_read
    secrets API_KEY

skill Call
    takes how as Text
    uses Use
    do
        Use
            with how as how
            into report
        show
            with message as report.note

skill Pass
    takes how as Text
    uses Use
    do
        Use
            with how as how

skill Show
    takes how as Text
    do
        show
            with message as how

skill Ask
    takes how as Text
    do
        ask
            with prompt as how
            into answer

skill Approve
    takes how as Text
    do
        human.approve
            with context as how
            into approval

skill Give
    takes how as Text
    gives Text
    do
        give how
`;

const SDK_HANDLER = `
import { createToolResult, defineTool, ToubaHandlerError } from "@touba/sdk";

await defineTool({
  toolRef: "tool:planted/Use",
  inputSignature: [{ name: "how", type_ref: "builtin:Text" }],
  outputType: "type:planted/Report",
  requiredGrants: ["secret_read"],
  requiredSecretHandles: ["API_KEY"],
  run({ request, context }) {
    const key = context.env.API_KEY;
    console.log(key);
    console.error(key);
    const fail = (error) => { throw error; };
    const receipt = () => ({ effectReceipt: context.createEffectReceipt({ outcome: "applied", receipt_ref: key }) });
    return {
      succeed: () => ({ note: "the key has " + key.length + " characters" }),
      receipt: () => createToolResult({ note: "done" }, receipt()),
      value: () => ({ note: "Bearer " + key }),
      base64: () => ({ note: btoa("u:" + key) }),
      key: () => ({ [key]: 1 }),
      throw: () => fail(new Error("GET /v1?key=" + key)),
      throw_text: () => fail(key),
      throw_named: () => fail(Object.assign(new (Object.defineProperty(class extends Error {}, "name", { value: key }))(), { name: key })),
      report: () => fail(new ToubaHandlerError("Refused", "bad key " + key + " in " + btoa("u:" + key))),
      report_code: () => fail(new ToubaHandlerError(key, "refused")),
      report_long: () => fail(new ToubaHandlerError("Refused", ("." + btoa("u:" + key) + key).repeat(500))),
      reject_later: () => new Promise(() => Promise.reject(new Error(key))),
      denied: () => Deno.readTextFileSync(key),
      exit: () => Deno.exit(7),
      hang: () => new Promise((wake) => setTimeout(wake, 600_000)),
      flood: () => ({ note: key.repeat(100_000) }),
    }[request]();
  },
});`;

/** With no SDK to mask anything, only Touba stands between these handlers and its outputs. */
const shell = (script) => ({ handler: { kind: "process", command: "sh", args: ["-c", `read request; ${script}`] } });
const answering = (json) => shell(`printf '${json}' "$API_KEY"`);
const WRITES = { effect_contract: { kind: "external_write", retry_mode: "none" } };

/** What is tried, the reason the run ends with, and what differs from a plain call of the SDK handler. */
const CASES = [
  ["succeed", "completed"],
  ["receipt", "completed", { binding: WRITES }],
  ["value", "SecretValueInResult"],
  ["value", "SecretValueInResult", { binding: WRITES, thenResume: "EffectResultUnavailable" }],
  ["base64", "SecretValueInResult"],
  ["key", "SecretValueInResult"],
  ["throw", "ToolHandlerReportedError"],
  ["throw_text", "ToolHandlerReportedError"],
  ["throw_named", "ToolHandlerReportedError"],
  ["report", "ToolHandlerReportedError", { shows: /bad key \[redacted-secret\]/ }],
  ["report_code", "ToolHandlerReportedError"],
  ["report_long", "ToolHandlerReportedError"],
  ["reject_later", /^ToolHandler/],
  ["denied", "ToolHandlerSandboxAccessDenied"],
  ["exit", "ToolHandlerNonZeroExit"],
  ["hang", "ToolHandlerTimeout", { binding: { timeout_ms: 1000 } }],
  ["hang", "timeout", { flags: ["--run-timeout-ms", "1000"] }],
  ["flood", "ToolHandlerOutputTooLarge"],
  ["raw text", "ToolHandlerInvalidJson", { binding: answering("%s") }],
  ["raw stray key", "ToolHandlerInvalidResponse", { binding: answering('{"ok":true,"%s":1}') }],
  ["raw error", "ToolHandlerReportedError", { binding: answering('{"ok":false,"error":{"code":"E","message":"%s"}}') }],
  ["raw code", "ToolHandlerReportedError", { binding: answering('{"ok":false,"error":{"code":"%s","message":""}}') }],
  ["raw crash", "ToolHandlerNonZeroExit", { binding: shell('echo "$API_KEY"; echo "$API_KEY" >&2; exit 3') }],
  ["Pass", "SecretValueInToolArguments", { asInput: true }],
  ["Show", "SecretValueInUserInteraction", { asInput: true }],
  ["Ask", "SecretValueInUserInteraction", { asInput: true }],
  ["Approve", "SecretValueInUserInteraction", { asInput: true }],
  ["Give", "SecretValueInResult", { asInput: true }],
];

function project(binding) {
  const handler = { kind: "process", command: "deno", args: ["handlers/use.ts"] };
  const use = { handler, grants: ["secret_read"], secrets: ["API_KEY"], timeout_ms: 60_000, ...binding };
  return new Folder({
    "planted.tb": PROGRAM,
    "handlers/use.ts": SDK_HANDLER,
    "manifest.json": { manifest_version: "touba-manifest-v1", bindings: { "tool:planted/Use": use } },
    "profile.json": profileOf({ API_KEY: { source: "touba_store", path: STORE, name: "API_KEY" } }),
    [STORE]: storeOf({ API_KEY: S }),
    "tmp/.keep": "",
  });
}

function assertClean(text, where) {
  assertNoPiece(text, where, S);
  assertNoPiece(text, `${where}, in base64`, ENCODED);
}

for (const [how, reason, { binding, flags = [], asInput, shows, thenResume } = {}] of CASES) {
  Deno.test(`a planted secret is in no output or file: ${how}, ending in ${thenResume ?? reason}`, async () => {
    using folder = project(binding);
    // Temporary files land in the folder too, and are searched with the rest.
    const options = { env: { TMPDIR: folder.path("tmp") } };
    const { stdout, stderr } = await folder.touba([
      ...["run", "planted.tb", "--manifest", "manifest.json", "--secrets", "profile.json", "--inputs", "-"],
      ...["--entry", asInput ? how : "Call", "--output", "json", "--trace-out", "trace.json", ...flags],
    ], { ...options, stdin: JSON.stringify({ how: asInput ? `key=${S}` : how }) });

    const result = JSON.parse(stdout);
    assert.match(result.reason, new RegExp(reason), stderr);
    if (result.reason.startsWith("SecretValueIn")) assert.match(stderr, /API_KEY/);
    if (shows) assert.match(stderr, shows);
    assertClean(stdout, "stdout");
    assertClean(stderr, "stderr");
    if (thenResume) {
      const resumed = await folder.touba(["runs", "resume", result.run_id], options);
      assert.match(resumed.stderr, new RegExp(thenResume));
      assertClean(resumed.stdout + resumed.stderr, "the output of the resume");
    }
    if (!asInput) assert.ok(folder.exists(".touba/state/runs.sqlite"));
    for (const file of folder.files().filter((file) => file !== STORE && Deno.lstatSync(folder.path(file)).isFile)) {
      assertClean(new TextDecoder("latin1").decode(Deno.readFileSync(folder.path(file))), file);
    }
  });
}

import assert from "node:assert/strict";
import { assertResult, BoundProgram, NO_EFFECT, payloads } from "../support/bound_program.ts";
import { finish, until } from "../support/touba.ts";

const SEARCH = `type Request
    query is Text
    limit is Int
tool Search
    takes request as Request
    gives List of Text
    requires network
skill Main
    takes request as Request
    uses Search
    do
        Search
`;
const BINDING = { answer: 'return ok(["found"])', grants: ["network"], ...NO_EFFECT };
const INPUTS = ["--inputs-json", '{"request":{"query":"parks","limit":3}}'];

const REFUSALS = [
  { code: "ToolBindingMissing", family: "handler", binding: undefined },
  { code: "ToolCapabilityNotGranted", family: "authority", binding: { grants: ["filesystem_read"] } },
  { code: "ToolHandlerPayloadTooLarge", family: "handler", binding: { max_payload_bytes: 20 } },
  {
    code: "ToolPayloadConstraintViolation",
    family: "authority",
    binding: { payload_constraints: { input: { "request.limit": { max: 2 } } } },
  },
  {
    code: "ToolPayloadConstraintViolation",
    family: "authority",
    binding: { payload_constraints: { output: { $: { min_items: 2 } } } },
    starts: true,
  },
  {
    code: "ToolPayloadConstraintViolation",
    family: "authority",
    binding: { payload_constraints: { output: { misspelt: { non_empty: true } } } },
  },
  { code: "ToolOutputSchemaInvalid", family: "handler", binding: { answer: "return ok([1])" }, starts: true },
  { code: "ToolHandlerInvalidResponse", family: "handler", binding: { answer: "return { value: [] }" }, starts: true },
  { code: "ToolHandlerReportedError", family: "handler", binding: { answer: "return fail()" }, starts: true },
  {
    code: "ToolHandlerOutputTooLarge",
    family: "handler",
    binding: { answer: 'return ok(["x".repeat(2e6)])' },
    starts: true,
  },
  {
    code: "ToolHandlerTimeout",
    family: "handler",
    binding: { answer: "await sleep(1e6)", timeout_ms: 300 },
    starts: null,
  },
];

for (const { code, family, binding, starts = false } of REFUSALS) {
  Deno.test(`${code}${starts === false ? ", before the handler starts" : ""}: code, exit status and trace`, async () => {
    using program = new BoundProgram(SEARCH, binding ? { Search: { ...BINDING, ...binding } } : {});
    const result = await program.command(...INPUTS, "--trace-out", "trace.json");
    assert.deepEqual([result.code, result.status, result.reason], [1, "failure", code]);
    assert.match(result.stderr, new RegExp(`^error\\[${code}\\]: .+\\n  --> m.json:\\d+:\\d+\\n  help: .+`));
    assert.deepEqual(program.json("trace.json"), result.trace);
    const failures = payloads(result, "failure_detected");
    assert.deepEqual(failures.map((each) => [each.runtime_error_code, each.failure_family]), [[code, family]]);
    assert.equal(payloads(result, "tool_binding_authorized").length, starts === false ? 0 : 1);
    assert.deepEqual(result.trace.events.at(-1)!.payload, { status: "failure", reason: code });
    // On a slow machine a timeout may come before the handler has logged anything.
    if (starts !== null) assert.equal(program.calls.length, starts ? 1 : 0);
  });
}

Deno.test("arguments that do not fit the signature are refused before the handler starts", async () => {
  const source = SEARCH.replace("skill Main\n    takes request as Request", "skill Main\n    takes other as Int");
  using program = new BoundProgram(source, { Search: BINDING });
  const result = await program.command("--inputs-json", '{"other":1}');
  assert.deepEqual([result.code, result.reason, program.calls], [1, "ToolInputSchemaInvalid", []]);
  assert.equal(payloads(result, "failure_detected")[0].runtime_error_code, "ToolInputSchemaInvalid");
});

Deno.test("no manifest is found by convention", async () => {
  using program = new BoundProgram(SEARCH, { Search: BINDING });
  program.write("touba.manifest.json", program.read("m.json"));
  const result = await program.report("run", "t.tb", ...INPUTS);
  assert.deepEqual([result.code, result.reason, program.calls], [1, "ToolBindingManifestMissing", []]);
});

Deno.test("a request has exactly the protocol's fields, and a trace has no business value", async () => {
  using program = new BoundProgram(SEARCH, { Search: { ...BINDING, grants: ["network", "process"] } });
  const result = await program.command(...INPUTS);
  assertResult(result, ["found"]);
  const { run_id } = result;
  assert.deepEqual(program.requests, [{
    protocol: "touba-tool-handler-v1",
    operation: "invoke",
    tool_ref: "tool:t/Search",
    call_id: `${run_id}:1.1`,
    execution_context: { run_id, caller_ref: "skill:t/Main", agent_ref: null, agent_invocation_id: null },
    arguments: { request: { query: "parks", limit: 3 } },
    grants: ["network"],
    secret_handles: [],
    memory_accesses: [],
    limits: { timeout_ms: 60_000, max_payload_bytes: 1048576 },
  }]);
  const { events } = result.trace;
  assert.deepEqual(events.map(({ sequence_index, kind }) => `${sequence_index} ${kind}`), [
    "0 run_started",
    "1 call_started",
    "2 call_started",
    "3 tool_binding_authorized",
    "4 call_completed",
    "5 call_completed",
    "6 run_completed",
  ]);
  assert.deepEqual(events[3].air_ref, { ref: "tool:t/Search", file: "t.tb", line: 14, column: 9 });
  assert.doesNotMatch(JSON.stringify(result.trace), /parks|found/);
});

Deno.test("inputs are refused by path and type, never by value", async () => {
  using program = new BoundProgram(SEARCH, { Search: BINDING });
  for (const limit of ["9007199254740993", "1e400"]) {
    const result = await program.command("--inputs-json", `{"request":{"query":"q","limit":${limit}}}`);
    assert.deepEqual([result.code, result.reason], [1, "EntryInputSchemaInvalid"]);
    assert.match(result.stderr, /request\.limit[^]*Text/);
  }
  const wrong = await program.command("--inputs-json", '{"request":{"query":"q","limit":"hunter2"}}');
  assert.match(wrong.stderr, /request\.limit must be an Int\n {2}--> --inputs-json:1:33/);
  assert.doesNotMatch(JSON.stringify(wrong), /hunter2/);
  assert.equal((await program.command("--inputs-json", "[".repeat(200))).reason, "NestingTooDeep");
  assert.deepEqual(program.calls, []);
});

Deno.test("inputs come from a file or a pipe as editors save them", async () => {
  using program = new BoundProgram(SEARCH, { Search: BINDING });
  const saved = '\ufeff// inputs\r\n{ "request": { "query": "été", "limit": 3, }, }\r\n';
  program.write("in.json", saved);
  assert.equal((await program.command("--inputs", "in.json")).code, 0);
  const piped = await finish(program.startRun(["--inputs", "-", "--output", "result"], { stdin: saved }));
  assert.deepEqual(JSON.parse(piped.stdout), ["found"]);
  assert.deepEqual(program.requests.map((request) => request.arguments.request.query), ["été", "été"]);
});

Deno.test("a missing or damaged file gets a code and a next step", async () => {
  using program = new BoundProgram(SEARCH, { Search: BINDING });
  await program.touba(["compile", "t.tb", "--out", "t.json"]);
  const [air, manifest] = [program.read("t.json"), program.read("m.json")];
  const cases = [
    ["FileNotFound", undefined, manifest],
    ["InvalidAir", air.slice(0, 200), manifest],
    [
      "InvalidAir",
      air.replace('"target_ref":"tool:t/Search"', '"target_ref":"tool:t/Other"').replace(
        '"target_ref": "tool:t/Search"',
        '"target_ref": "tool:t/Other"',
      ),
      manifest,
    ],
    ["UnsupportedAirVersion", air.replace("touba-air-v1", "touba-air-v9"), manifest],
    ["InvalidToolBindingManifest", air, manifest.replace("manifest-v1", "manifest-v9")],
    ["InvalidToolBindingManifest", air, manifest.replace('"grants"', '"grnts"')],
    ["InvalidToolBindingManifest", air, manifest.replace('"grants"', '"grants": [], "grants"')],
    ["InvalidTextEncoding", air, new Uint8Array([0xff, 0xfe, 0x7b, 0])],
  ] as const;
  await Promise.all(cases.map(async ([code, airText, manifestText], index) => {
    if (airText) program.write(`${index}.air.json`, airText);
    program.write(`${index}.json`, manifestText);
    const result = await program.report("run", `${index}.air.json`, "--manifest", `${index}.json`, ...INPUTS);
    assert.deepEqual([result.code, result.reason], [1, code]);
    assert.match(result.stderr, /\n {2}help: /);
    assert.doesNotMatch(result.stderr, /\n\s+at /);
  }));
});

Deno.test("a dry run lists every fault at once, and starts nothing", async () => {
  const source = `tool A\n    requires network, secret_read\n    secrets OTHER_KEY\ntool B\ntool Unreached\n` +
    `skill Main\n    uses A\n    uses B\n    do\n        A\n        B\n`;
  using program = new BoundProgram(source, { A: { answer: "return ok(1)" } });
  const { code, stdout, stderr } = await finish(program.startRun(["--dry-run"]));
  assert.equal(code, 1);
  assert.deepEqual([...stderr.matchAll(/error\[(\w+)\]/g)].map((match) => match[1]), [
    "SecretReadGrantMissing",
    "ToolCapabilityNotGranted",
    "SecretRequiredButNotBound",
    "SecretNotResolved",
    "ToolBindingMissing",
  ]);
  assert.match(stdout, /refused +tool:t\/A +no sandbox/);
  assert.deepEqual([program.calls, program.exists(".touba")], [[], false]);

  using sound = new BoundProgram(SEARCH, { Search: BINDING });
  assert.equal((await finish(sound.startRun(["--dry-run"]))).code, 0);
});

Deno.test("a dry run gives its JSON even when the manifest cannot be read", async () => {
  using program = new BoundProgram(SEARCH, { Search: BINDING });
  const dryRun = async () => {
    const { code, stdout } = await finish(program.startRun(["--dry-run", "--output", "json"]));
    const { schema_version, entry_ref, tools, errors } = JSON.parse(stdout);
    return [code, schema_version, entry_ref, tools.length, errors.map(({ code }) => code)];
  };
  assert.deepEqual(await dryRun(), [0, "touba-dry-run-v1", "skill:t/Main", 1, []]);
  program.write("m.json", "{");
  assert.deepEqual(await dryRun(), [1, "touba-dry-run-v1", null, 0, ["InvalidToolBindingManifest"]]);
});

Deno.test("SIGTERM cancels a run with exit 5, and its trace is still written", async () => {
  using program = new BoundProgram(SEARCH, { Search: { ...BINDING, answer: "await sleep(1e6)" } });
  const child = program.startRun([...INPUTS, "--trace-out", "trace.json"]);
  await until(() => program.calls.length > 0, "the handler has started");
  child.kill("SIGTERM");
  assert.equal((await finish(child)).code, 5);
  assert.deepEqual(program.json("trace.json").events.at(-1).payload, { status: "cancelled", reason: "cancelled" });
});

Deno.test("what a program shows cannot drive the terminal", async () => {
  using program = new BoundProgram(
    "skill Main\n    takes note as Text\n    do\n        show\n            with message as note\n",
  );
  const { stdout } = await finish(program.startRun(["--inputs-json", '{"note":"a\\u001b[2Jb\\nc"}']));
  assert.equal(stdout, "a\\u001b[2Jb\nc\n");
});

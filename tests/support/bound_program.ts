import assert from "node:assert/strict";
import { run, type RunOptions, type RunResult } from "../../mod.ts";
import { Folder, type StartOptions } from "./touba.ts";

export const SECRET = "tb_test_7Qx9Lm2Vw4";

/** A binding, where `answer` is the body of a function of `request` and `args` that returns the handler's response. */
// deno-lint-ignore no-explicit-any
type Bindings = Record<string, { answer: string } & Record<string, any>>;

/** Module `t`, with a manifest and plain Node handlers that log each request that they hear. */
export class BoundProgram extends Folder {
  constructor(source: string, bindings: Bindings = {}, manifest = {}) {
    super({ "t.tb": `module t\n\n${source}`, "calls.jsonl": "" });
    const bound = Object.entries(bindings).map(([name, { answer, ...binding }]) => {
      this.write(`handlers/${name}.mjs`, handlerSource(answer));
      const handler = { kind: "process", command: "node", args: [`handlers/${name}.mjs`] };
      // It keeps its ledger beside the manifest.
      return [`tool:t/${name}`, { handler, timeout_ms: 60_000, sandbox: { required: false }, ...binding }];
    });
    this.write("m.json", { manifest_version: "touba-manifest-v1", bindings: Object.fromEntries(bound), ...manifest });
    this.write("store.json", { store_version: "touba-secret-store-local-v1", secrets: { API_KEY: SECRET } });
    this.setSecret({});
  }

  setSecret(lifecycle: object) {
    const source = { source: "touba_store", path: "store.json", name: "API_KEY", ...lifecycle };
    this.write("s.json", { secrets_version: "touba-secrets-v1", secrets: { API_KEY: source } });
  }

  rebind(name: string, changes: object) {
    const manifest = this.json("m.json");
    Object.assign(manifest.bindings[`tool:t/${name}`], changes);
    this.write("m.json", manifest);
  }

  /** Runs it in this process. */
  run(options: RunOptions = {}) {
    const [program, manifest, secrets, state] = ["t.tb", "m.json", "s.json", ".touba/state/runs.sqlite"]
      .map((name) => this.path(name));
    return run({ program, manifest, secrets, state, ...options });
  }

  startRun(args: string[] = [], options?: StartOptions) {
    return this.start(["run", "t.tb", "--manifest", "m.json", "--secrets", "s.json", ...args], options);
  }

  /** Runs it with the command, and reads `--output json`. */
  command(...args: string[]) {
    return this.report("run", "t.tb", "--manifest", "m.json", "--secrets", "s.json", ...args);
  }

  async report(...args: string[]): Promise<RunResult & { code: number; stderr: string }> {
    const { code, stdout, stderr } = await this.touba([...args, "--output", "json"]);
    assert.ok(stdout, stderr);
    return { ...JSON.parse(stdout), code, stderr };
  }

  /** Every request that a handler heard, in order. */
  get requests() {
    return this.read("calls.jsonl").split("\n").filter(Boolean).map((line) => JSON.parse(line));
  }

  /** The same, as `Name` or `Name(argument)`. */
  get calls() {
    return this.requests.map(({ tool_ref, arguments: args }) =>
      tool_ref.split("/")[1] + (Object.keys(args).length > 0 ? `(${Object.values(args)})` : "")
    );
  }
}

function handlerSource(answer: string) {
  return `import fs from "node:fs";
const request = JSON.parse(fs.readFileSync(0, "utf8"));
fs.appendFileSync("calls.jsonl", JSON.stringify(request) + "\\n");
const args = request.arguments;
const ok = (value) => ({ ok: true, value });
const fail = (code = "Declined") => ({ ok: false, error: { code, message: "no" } });
const receipt = (outcome) => ({
  effect_receipt: { effect_id: request.effect.effect_id, request_digest: request.effect.request_digest, outcome, receipt_ref: "r-1" },
});
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
// A handler that outlives a killed Touba ends when its test's folder is removed.
const untilExists = async (file) => { while (!fs.existsSync(file) && fs.existsSync("calls.jsonl")) await sleep(10); };
console.log(JSON.stringify(await (async () => { ${answer} })()));
`;
}

export const NO_EFFECT = { effect_contract: { kind: "none" } };
export const WRITE = { effect_contract: { kind: "external_write", retry_mode: "reconcile" } };
export const IDEMPOTENT_WRITE = { effect_contract: { kind: "external_write", retry_mode: "idempotency_key" } };

export function payloads({ trace }: RunResult, kind: string) {
  return trace.events.filter((event) => event.kind === kind).map((event) => event.payload);
}

export function assertResult(result: RunResult, expected: unknown) {
  assert.deepEqual([result.errors, result.reason, result.result], [[], "completed", expected]);
}

/** Generated programs, through crashes, refusals and deploys, with an operator who types only what Touba prints. */
import assert from "node:assert/strict";
import { documentOf } from "../../src/core/json/jsonc.ts";
import { ToubaError } from "../../src/core/errors/touba_error.ts";
import { describeNextSteps } from "../../src/frontends/cli/running/describe_questions.ts";
import { RunService } from "../../src/host/run_service.ts";
import { generateProgram, randomOf } from "../authority/generate_program.ts";
import { Folder } from "../support/touba.ts";

const PROGRAMS = Number(Deno.env.get("PROPERTY_PROGRAMS") ?? 40);
const MAX_COMMANDS = 400;
const READS = ["Read", "ReadList", "ReadMail", "Lookup"];
const CONTRACTS = ["idempotency_key", "idempotency_key", "reconcile", undefined];
const FAULTS = ["lost", "lost after acting", "interrupted", "refused for good", "bad result"];

/** The outside world of one run. It knows which effects happened, as an operator could find out. */
class World {
  applied = new Map();
  refused = new Set();
  dispatches = 0;
  isDeployed = false;

  constructor(pick, contracts) {
    Object.assign(this, { pick, contracts });
  }

  dispatch = ({ request: { tool_ref, call_id, effect } }) => {
    this.dispatches++;
    const name = tool_ref.split("/")[1];
    const isRead = READS.includes(name);
    const answered = (response) => ({ kind: "answered", response });
    const lost = { kind: "lost", error: new ToubaError("ToolHandlerNonZeroExit", "it died", { help: "none" }) };
    const fault = FAULTS[this.pick(isRead ? 30 : 7)];
    if (fault === "interrupted") this.interrupt.abort();
    if (isRead) {
      const mail = { to: "yto", body: "nbody", ...this.isDeployed && { added: 1 } };
      const value = { ReadList: ["ya", "nb"], ReadMail: mail }[name] ?? "ytext";
      return fault?.startsWith("lost") || fault === "interrupted" ? lost : answered({ ok: true, value });
    }
    if (fault === "refused for good" && !this.applied.has(call_id)) this.refused.add(call_id);
    if (this.refused.has(call_id)) {
      const { effect_id, request_digest } = effect ?? {};
      const receipt = effect && { effect_receipt: { effect_id, request_digest, outcome: "not_applied" } };
      return answered({ ok: false, error: { code: "Closed", message: "no" }, ...receipt });
    }
    if (fault === "lost" || fault === "interrupted") return lost;
    const isRepeat = this.applied.has(call_id) && this.contracts[name] !== "idempotency_key";
    this.applied.set(call_id, isRepeat ? "twice" : "once");
    return fault === "lost after acting" ? lost : answered({ ok: true, value: fault === "bad result" ? 7 : "ydone" });
  };
}

/** The printed commands that would be true to type. A retry is left out, since a refusal here is for good. */
function commandsFor(report, world) {
  const lines = describeNextSteps(report, "runs.sqlite").join("\n");
  return [...lines.matchAll(/touba runs (resume|resolve) \S+(?: --effect (\S+) --(\S+))?/g)].filter(
    ([, verb, id, flag]) => {
      if (verb === "resume") return true;
      const hasActed = world.applied.has(`${report.run_id}:${/^effect-(.*)_/.exec(id)[1]}`);
      return hasActed === (flag === "applied");
    },
  );
}

async function takeToItsEnd(seed, typed) {
  const pick = randomOf(seed);
  const contracts = Object.fromEntries(["Send", "Post", "Wipe"].map((name) => [name, CONTRACTS[pick(4)]]));
  const bindings = [...READS, ...Object.keys(contracts)].map((name) => [`tool:t/${name}`, {
    handler: { kind: "process", command: "deno", args: ["handlers/h.ts"] },
    effect_contract: READS.includes(name)
      ? { kind: "none" }
      : contracts[name] && { kind: "external_write", retry_mode: contracts[name] },
  }]);
  // A deploy gives ReadMail's result one more field.
  const source = `module t\n\n${generateProgram(seed)}`;
  const declarations = source.slice(0, source.indexOf("function Echo"));
  const deployed = declarations.replace("body is Text", "body is Text\n    added is Int");
  using folder = new Folder({
    "t.tb": source,
    "m.json": { manifest_version: "touba-manifest-v1", bindings: Object.fromEntries(bindings) },
  });
  const world = new World(pick, contracts);
  async function open() {
    const [program, manifest, state] = ["t.tb", "m.json", "runs.sqlite"].map((name) => folder.path(name));
    const provider = () => ({ action: "answer_directly", result: "yanswer" });
    const opened = await RunService.open({ program, manifest, state, provider });
    const reserve = () => ({ dispatch: world.dispatch, release() {} });
    Object.assign(opened.host.bound.handlers, { admit: () => [], reserve });
    return opened;
  }
  const session = () => ({ signal: (world.interrupt = new AbortController()).signal });

  let service = await open();
  try {
    const entry = service.host.program.callable("strategy:t/Main");
    let report = await service.start({ entry, inputs: documentOf("the inputs", { a: "ya", b: "nb" }) }, session());
    const { run_id } = report;
    const progress = () => [world.dispatches, report.phase, commandsFor(report, world)].join();
    for (let count = 0;; count++) {
      const where = `seed ${seed}: ${report.phase}, ${report.errors[0]?.message ?? report.reason}`;
      const commands = commandsFor(report, world);
      if (commands.length === 0) {
        assert.equal(report.phase, "done", `no command is printed for ${where}`);
        const isExpected = ["completed", "ToolHandlerReportedError", "EffectResolvedAsFailed"].includes(report.reason);
        assert.ok(isExpected, where);
        break;
      }
      assert.ok(count < MAX_COMMANDS, `it does not end: ${where}`);
      if (!world.isDeployed && pick(3) === 0) {
        await service.close();
        folder.write("t.tb", deployed);
        world.isDeployed = true;
        service = await open();
      }
      const [, verb, id, flag] = commands[pick(commands.length)];
      const before = progress();
      const resolution = flag === "applied"
        ? { outcome: flag, result: "yfound" }
        : { outcome: flag?.replace("-", "_") };
      report = verb === "resume"
        ? await service.resume(run_id, session())
        : await service.resolve(run_id, { id, resolution }, session());
      assert.notEqual(progress(), before, `${flag ?? verb} went no further from ${where}`);
      typed.add(flag ?? verb);
    }
    assert.ok(![...world.applied.values()].includes("twice"), `seed ${seed} repeated an effect`);
  } finally {
    await service.close();
  }
}

Deno.test("from every state that is not done, a command that Touba prints takes the run further", async () => {
  const typed = new Set();
  for (let seed = 1; seed <= PROGRAMS; seed++) await takeToItsEnd(seed, typed);
  assert.deepEqual([...typed].sort(), ["applied", "failed", "not-applied", "resume"]);
});

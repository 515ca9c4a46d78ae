import { ToubaHandlerError } from "../handler_error.ts";
import { invoke } from "../invoke.ts";
import { publicFailure } from "../public_failure.ts";
import { createScriptedDecisionProvider, type DecisionScript } from "../scripted_provider.ts";
import type { Run, ToolDefinition, ToolSignature } from "../types.ts";
import type { DecisionProvider, HandlerResponse } from "../wire.ts";
import { type Driver, startDriver } from "./driver.ts";
import { DRIVER_PROTOCOL, type FakeCall, type WorkflowState } from "./protocol.ts";
import { type ToolCall, WorkflowRun } from "./workflow_run.ts";

// deno-lint-ignore no-explicit-any -- a test that names no types may use its requests freely
type AnyTools = Record<string, ToolSignature<any, unknown>>;

/** What a workflow test runs, and what stands in for the world around it. */
export interface Workflow<Tools extends AnyTools = AnyTools> {
  /** The project's folder. By default, the current one. */
  project?: string | URL;
  /** An AIR or a `.tb` file, in place of a project. */
  program?: string | URL;
  manifest?: string | URL;
  entry?: string;
  inputs?: Record<string, unknown>;
  /** Who starts the run, for approval policies. */
  initiator?: string;
  /** A fake for each tool that the run calls, by name or ref. It is written as a handler's `run` is. */
  tools?: { [Name in keyof Tools]?: Run<Tools[Name]> };
  /** Decides for agents: a script, one for each agent, or a provider. */
  model?: DecisionScript | Record<string, DecisionScript> | DecisionProvider;
  /** Where the clock starts. It moves only by `advance`, and by the delay of a retry. */
  now?: string | Date;
  /** Values by handle. Any other handle gets a made-up one, and no store is read. */
  secrets?: Record<string, string>;
}

/** What the test's process keeps for one workflow. */
interface Stage {
  tools: Record<string, ToolDefinition["run"] | undefined>;
  provider: DecisionProvider | undefined;
  calls: ToolCall[];
  /** What a fake or the model threw by mistake, such as a failed assertion. It fails the test, and not just the run. */
  mistakes: unknown[];
}

const OPTIONS = ["project", "program", "manifest", "entry", "inputs", "initiator", "tools", "model", "now", "secrets"];
const DEFAULT_NOW = "2030-01-01T00:00:00Z";

const stages: Stage[] = [];
let starting: Promise<Driver> | undefined;

/**
 * Runs a program until it ends or waits, with the real manifest and gate, and with fakes for all that lies beyond them.
 *
 * ```ts ignore
 * const run = await startWorkflow({ inputs: { cents: 900 }, tools: { Pay: () => "pay_1" } });
 * await run.approve({ as: "accounts", role: "finance" });
 * assert.equal(run.result, "pay_1");
 * ```
 */
export async function startWorkflow<Tools extends AnyTools = AnyTools>(
  workflow: Workflow<NoInfer<Tools>> = {},
): Promise<WorkflowRun> {
  const unknown = Object.keys(workflow).find((key) => !OPTIONS.includes(key));
  if (unknown) throw new TypeError(`startWorkflow has no option ${unknown}; it has ${OPTIONS.join(", ")}`);
  const { entry, inputs, initiator, tools = {}, model, secrets = {} } = workflow;
  const now = new Date(workflow.now ?? DEFAULT_NOW).getTime();
  if (Number.isNaN(now)) throw new TypeError(`now must be a date, such as "${DEFAULT_NOW}"`);

  const provider = typeof model === "object" ? createScriptedDecisionProvider(model) : model;
  const stage: Stage = { tools, provider, calls: [], mistakes: [] };
  const id = stages.push(stage) - 1;
  const driver = await (starting ??= startDriver({
    call: (id, call) => noteMistakes(stages[id]!, () => callFake(stages[id]!, call)),
    decide: (id, request) =>
      noteMistakes(stages[id]!, () => stages[id]!.provider!(request, { signal: neverAborted(), secrets: {} })),
  }));

  async function settle(reply: Promise<WorkflowState>): Promise<WorkflowState> {
    // The error is created again here, so that its stack has the test's own line.
    const state = await reply.catch((error: Error & { code?: string }) => error);
    if (stage.mistakes.length > 0) throw stage.mistakes.splice(0)[0];
    if (state instanceof Error) throw Object.assign(new Error(state.message), { code: state.code });
    return state;
  }

  const { resolve } = await import("node:path");
  const { fileURLToPath } = await import("node:url");
  const pathOf = (file?: string | URL): string | undefined =>
    file && resolve(file instanceof URL ? fileURLToPath(file) : file);
  const state = await settle(driver.call("start", id, {
    protocol: DRIVER_PROTOCOL,
    project: pathOf(workflow.project ?? (workflow.program ? undefined : ".")),
    program: pathOf(workflow.program),
    manifest: pathOf(workflow.manifest),
    entry,
    inputs,
    initiator,
    now,
    secrets,
    fakes: Object.keys(tools),
    model: provider && { ...provider },
  }));
  return new WorkflowRun(state, stage.calls, (step) => settle(driver.call("step", id, step)));
}

async function callFake(stage: Stage, { fake, name, takes, request, secrets }: FakeCall): Promise<HandlerResponse> {
  stage.calls.push({ tool: name, arguments: structuredClone(request.arguments) });
  const run = fake === undefined ? undefined : stage.tools[fake];
  if (typeof run !== "function") {
    throw new Error(`the run called ${name}, which needs a fake: tools: { ${name}: () => … }`);
  }
  try {
    const definition = { toolRef: request.tool_ref, inputSignature: takes, run };
    const { value, effectReceipt } = await invoke(definition, request, secrets, neverAborted);
    return { ok: true, value, effect_receipt: effectReceipt };
  } catch (thrown) {
    if (thrown instanceof ToubaHandlerError) return publicFailure(thrown, secrets);
    throw thrown;
  }
}

async function noteMistakes<T>(stage: Stage, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (thrown) {
    stage.mistakes.push(thrown);
    throw thrown;
  }
}

function neverAborted(): AbortSignal {
  return new AbortController().signal;
}

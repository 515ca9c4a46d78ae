import { join } from "node:path";
import type { DecisionProvider, DecisionRequest } from "../../../sdk/wire.ts";
import type { FakeCall, WorkflowStart, WorkflowState, WorkflowStep } from "../../../sdk/workflows/protocol.ts";
import { Program } from "../../core/air/program.ts";
import { nameOf } from "../../core/air/refs.ts";
import { layersOf } from "../../core/authority/grants/permissions.ts";
import { nearest } from "../../core/errors/nearest.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { documentOf } from "../../core/json/jsonc.ts";
import { selectEntry } from "../../core/runtime/entry.ts";
import type { Dispatch, Handlers, Reply } from "../../core/runtime/ports/handlers.ts";
import { type Resolution, wakeAt } from "../../core/runtime/questions.ts";
import type { RunResult } from "../../core/runtime/result.ts";
import type { Time } from "../../core/runtime/time.ts";
import { RunService } from "../../host/run_service.ts";
import { isFile } from "../../platform/files/paths.ts";
import { prettyJson, replaceFile } from "../../platform/files/write_file.ts";
import { compileProject } from "../../platform/project/compile_project.ts";
import { readProject } from "../../platform/project/project_file.ts";
import { openSecrets } from "../../platform/secrets/open_secrets.ts";
import { DEFAULT_HANDLER_ROOT, generateManifest } from "../scaffold/generate_manifest.ts";

/** The test's side of one workflow. */
export interface Fakes {
  call(call: FakeCall): Promise<unknown>;
  decide(request: DecisionRequest): ReturnType<DecisionProvider>;
}

/** Every `wait` pauses, so that the test decides when it ends. Only a retry's delay passes by itself. */
class FakeTime implements Time {
  readonly maxInlineWaitMs = 0;

  constructor(public instant: number) {}

  now(): number {
    return this.instant;
  }

  sleep(ms: number): Promise<void> {
    this.instant += ms;
    return Promise.resolve();
  }
}

/** One run through the real run service and gate, with a test's fakes behind them. */
export class TestedWorkflow {
  private constructor(
    private readonly service: RunService,
    private readonly time: FakeTime,
    private latest: RunResult,
  ) {}

  /** `folder` is for the journal, and for nothing that outlives the test. */
  static async start(start: WorkflowStart, fakes: Fakes, folder: string): Promise<TestedWorkflow> {
    const { entry, ...files } = filesOf(start, folder);
    const time = new FakeTime(start.now);
    const valueOf = (handle: string): string => start.secrets[handle] ?? `made-up-${handle}-for-a-test`;
    const secrets = openSecrets(undefined);
    const service = await RunService.open({
      ...files,
      state: join(folder, "runs.sqlite"),
      time,
      secretsOverride: { ...secrets, current: () => ({ guard: secrets.current().guard, resolve: valueOf }) },
      wrapHandlers: () => fakeHandlers(start.fakes, fakes),
      provider: start.model && Object.assign((request: DecisionRequest) => fakes.decide(request), start.model),
    });
    try {
      const { program, bound } = service.host;
      checkFakes(program, start.fakes);
      for (const binding of bound?.manifest.value.bindings.values() ?? []) {
        for (const handle of binding.secrets) secrets.watch(handle, valueOf(handle));
      }
      const inputs = documentOf("inputs", start.inputs ?? {});
      const request = { entry: selectEntry(program, entry), inputs, initiator: start.initiator };
      return new TestedWorkflow(service, time, await service.start(request));
    } catch (thrown) {
      await service.close();
      throw thrown;
    }
  }

  get state(): WorkflowState {
    return { ...this.latest, now: this.time.now() };
  }

  async take(step: WorkflowStep): Promise<void> {
    this.latest = await this.#resultOf(step);
  }

  async close(): Promise<void> {
    await this.service.close();
  }

  #resultOf(step: WorkflowStep): Promise<RunResult> {
    const { service, latest: { run_id } } = this;
    switch (step.kind) {
      case "decide": {
        const { id, decision, by: subject_ref, roles, comment } = step;
        return service.answer(run_id, { id, decision: { decision, subject_ref, roles, comment } });
      }
      case "answer":
        return service.answer(run_id, { id: step.id, text: step.text });
      case "resolve":
        return service.resolve(run_id, { id: step.id, resolution: step.resolution as Resolution });
      case "retry":
        return service.retry(run_id);
      case "advance":
        return this.#advance(this.time.now() + step.ms);
    }
  }

  async #advance(target: number): Promise<RunResult> {
    const { service, time } = this;
    let result = this.latest;
    while (result.phase === "waiting" && (wakeAt(result) ?? Infinity) <= target) {
      const due = wakeAt(result)!;
      time.instant = Math.max(time.instant, due);
      result = await service.resume(result.run_id);
      if (result.phase === "waiting" && wakeAt(result) === due) {
        throw new Error("a deadline passed, and the run still waits for it");
      }
    }
    time.instant = Math.max(time.instant, target);
    return result;
  }
}

/** A project's profiles do not apply: they hold the secrets, the provider and the lock, which a test replaces. */
function filesOf(start: WorkflowStart, folder: string): Pick<WorkflowStart, "program" | "manifest" | "entry"> {
  const { program, manifest, entry } = start;
  if (start.project === undefined) return { program, manifest, entry };
  const project = readProject(start.project);
  const compiled = compileProject(project);
  const files = { program: program ?? project.source, entry: entry ?? compiled.entry };
  if (manifest !== undefined || isFile(project.manifest)) return { ...files, manifest: manifest ?? project.manifest };
  console.error("note: the project has no manifest yet, so this test uses the one that touba prepare would write");
  const layout = { command: project.handlerCommand, root: DEFAULT_HANDLER_ROOT };
  const generated = join(folder, "touba.manifest.json");
  replaceFile(generated, prettyJson(generateManifest(new Program(compiled.air), layout)));
  return { ...files, manifest: generated };
}

function fakeHandlers(names: string[], fakes: Fakes): Handlers {
  async function dispatch({ tool: { ref, takes }, request, secrets }: Dispatch): Promise<Reply> {
    const name = nameOf(ref);
    const fake = [ref, name].find((each) => names.includes(each));
    try {
      return { kind: "answered", response: await fakes.call({ fake, name, takes, request, secrets }) };
    } catch {
      // The test throws the fake's own exception as soon as the run has stopped.
      const error = new ToubaError("ToolHandlerNonZeroExit", `the fake of ${name} threw`, { help: "fix the test" });
      return { kind: "lost", error };
    }
  }
  return { admit: (_tool, binding) => layersOf(binding), reserve: () => ({ dispatch, release() {} }) };
}

/** A fake for a tool that was renamed would otherwise make "it was never called" pass for the wrong reason. */
function checkFakes(program: Program, fakes: string[]): void {
  const known = program.all("tool").flatMap(({ ref }) => [nameOf(ref), ref]);
  const stray = fakes.find((name) => !known.includes(name));
  if (stray === undefined) return;
  const near = nearest(stray, known);
  throw new ToubaError("ToolNotFound", `the test fakes ${stray}, and the program has no such tool`, {
    help: near ? `did you mean ${near}?` : "remove it from tools",
  });
}

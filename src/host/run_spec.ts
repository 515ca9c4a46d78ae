import * as v from "valibot";
import { decodeDocument } from "../core/air/decode.ts";
import type { Callable, Fields, Ref, RunLimits } from "../core/air/model.ts";
import { formatType, nameOf } from "../core/air/refs.ts";
import type { ValueFault } from "../core/air/value_reader.ts";
import { layersOf, remoteUrlOf } from "../core/authority/grants/permissions.ts";
import type { LeakGuard } from "../core/authority/leaks/leak_guard.ts";
import { refuseLeak } from "../core/authority/leaks/leaks.ts";
import { placeInBinding } from "../core/authority/manifest/manifest.ts";
import type { Caller } from "../core/authority/request.ts";
import { isServerTool } from "../core/authority/servers/server_refs.ts";
import { type Label, type Source, untrusted } from "../core/authority/trust/labels.ts";
import { nearest } from "../core/errors/nearest.ts";
import { ToubaError } from "../core/errors/touba_error.ts";
import { isObject } from "../core/json/is_object.ts";
import { documentOf, type JsonDocument } from "../core/json/jsonc.ts";
import { checkShape, dictionary, object } from "../core/json/shape.ts";
import { Budget } from "../core/runtime/budget.ts";
import { selectEntry } from "../core/runtime/entry.ts";
import type { RunSpec } from "../core/runtime/run.ts";
import type { OpenHost } from "./open_host.ts";

/** The options with which a front end starts a run. */
export interface RunRequest extends Caller {
  /** From `chooseEntry`, or from `selectExposed` on a server. */
  entry: Callable;
  inputs?: JsonDocument;
  runId?: string;
  meta?: RunSpec["meta"];
  limits?: RunLimits;
  maxLoopIterations?: number;
  maxAgentSteps?: number;
  agentDecisions?: JsonDocument;
  label?: Label;
  /** Set when only a process that serves the caller may execute the run. Any other then only records answers. */
  isServed?: boolean;
  remember?: RunSpec["remember"];
  trigger?: { ref: Ref; timeoutMs?: number };
}

export type Budgets = Pick<RunRequest, "limits" | "maxAgentSteps" | "maxLoopIterations">;

/** A request whose entry is still a name, if it has one at all. */
export type Start = Omit<RunRequest, "entry"> & { entry?: string };

export function chooseEntry({ program, plan, requiresLock }: OpenHost, wanted: string | undefined): Callable {
  const entry = selectEntry(program, wanted ?? plan?.entry);
  if (!plan || !requiresLock || entry === selectEntry(program, plan.entry)) return entry;
  throw new ToubaError("EntryOverrideRefused", "under a required lock, a run starts at its plan's entry and no other", {
    help: "leave out --entry, or use a profile that requires no lock",
  });
}

/**
 * Checks a request against the program, before anything is stored or started. `seen` is the untrusted source that the
 * caller is marked as having read.
 */
export function buildSpec(host: OpenHost, request: RunRequest, seen?: Source): RunSpec {
  checkHardened(host, request.limits);
  const { initiator, roles, credential, conversation, entry } = request;
  const steered_by = seen && untrusted(seen);
  // Getting the guard reads the disk, so it is skipped for a server's tool, whose arguments the gate scans anyway.
  const guard = initiator === undefined && isServerTool(entry) ? undefined : host.secrets.current(initiator).guard;
  if (guard) refuseLeak(guard, initiator, "SecretValueInUserInteraction", "the initiator's name");
  return {
    run_id: request.runId ?? crypto.randomUUID(),
    entry_ref: entry.ref,
    inputs: readInputs(host, request, guard),
    meta: request.meta,
    initiator,
    roles,
    credential,
    conversation,
    label: steered_by ?? request.label,
    steered_by,
    remember: request.remember,
    limits: request.limits,
    max_loop_iterations: request.maxLoopIterations,
    max_agent_steps: request.maxAgentSteps,
    has_provider: host.provider !== undefined,
    agent_decisions: request.agentDecisions && checkAgentDecisions(host, request.agentDecisions),
  };
}

export function checkHardened(host: OpenHost, limits: RunLimits | undefined): void {
  const [fault] = hardeningFaults(host, limits);
  if (fault) throw fault;
}

export function hardeningFaults({ plan, program, bound }: OpenHost, limits: RunLimits | undefined): ToubaError[] {
  if (!plan?.hardened) return [];
  const outside = [...bound?.manifest.value.bindings ?? []]
    .filter(([, binding]) => !layersOf(binding).includes("os") && !remoteUrlOf(binding));
  const faults = outside.map(([ref]) =>
    new ToubaError("HardenedProfileViolation", `the profile is hardened, and ${nameOf(ref)} has no OS sandbox`, {
      help: 'set "sandbox": { "required": true } on its binding',
      place: placeInBinding(bound!.manifest, ref, "sandbox"),
    })
  );
  if (new Budget(program.air.limits, bound?.manifest.value.run_limits, limits).limits.max_run_ms !== undefined) {
    return faults;
  }
  const help = "set max_run_ms under the manifest's run_limits, or under limits run";
  return [
    ...faults,
    new ToubaError("HardenedProfileViolation", "the profile is hardened, and the run has no time budget", { help }),
  ];
}

/**
 * Decodes the inputs to the program's types. A server's tool takes them unchanged. With `guard`, an error may quote a
 * key.
 */
export function readInputs(
  host: OpenHost,
  { entry, inputs }: Pick<RunRequest, "entry" | "inputs">,
  guard?: LeakGuard,
): Fields {
  const document = inputs ?? documentOf("the inputs", {});
  let fault: ValueFault | undefined;
  if (isServerTool(entry)) {
    fault = entry.checkInput(document.value);
    if (!fault) return document.value as Fields;
  } else {
    const decoded = decodeDocument(host.program, entry.takes, document, { guard });
    if ("value" in decoded) return decoded.value;
    fault = decoded.fault;
  }
  const takes = entry.takes.map(({ name, type_ref }) => `${name} as ${formatType(type_ref)}`).join(", ") || "nothing";
  throw new ToubaError("EntryInputSchemaInvalid", `the inputs do not fit ${nameOf(entry.ref)}: ${fault.message}`, {
    help: inputs ? fault.help : `it takes ${takes}: pass --inputs-json '{…}' or --inputs FILE`,
    place: inputs?.placeOf(fault.path),
  });
}

const agentDecision = object({
  target_ref: v.string(),
  arguments: v.optional(v.custom<Fields>(isObject, "an object")),
});

function checkAgentDecisions({ program, provider }: OpenHost, document: JsonDocument): RunSpec["agent_decisions"] {
  if (provider) {
    throw new ToubaError("InvalidRunOptions", "agents follow either a provider or decisions given ahead", {
      help: "leave out one of the two",
    });
  }
  const agents = program.all("agent").map(({ ref }) => ref);
  const agentRef = v.picklist(
    agents,
    ({ input }) =>
      `the ref of an agent, such as ${nearest(String(input), agents) ?? agents[0] ?? "agent:my.module/Name"}`,
  );
  return Object.fromEntries(checkShape(document, dictionary(agentRef, agentDecision), "InvalidAgentDecisions").value);
}

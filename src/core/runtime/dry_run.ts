import { flatten } from "../air/flatten.ts";
import type { Agent, Callable, Tool } from "../air/model.ts";
import { type Program, targetsOf } from "../air/program.ts";
import { nameOf, placeOf } from "../air/refs.ts";
import { manifestMissing, type Requester } from "../authority/grants/admission.ts";
import type { Layer } from "../authority/grants/permissions.ts";
import { collect, type Preflight, preflight } from "../authority/grants/preflight.ts";
import { type Manifest, placeInBinding } from "../authority/manifest/manifest.ts";
import { checkCanBeSigned, type Policy } from "../authority/rules/approval_policy.ts";
import { rateLimitNeedsJournal } from "../authority/rules/rate_limit.ts";
import { unaskedCalls } from "../authority/rules/unasked_calls.ts";
import { checkInputsExist, inputsNotTaken } from "../authority/trust/untrusted_data.ts";
import type { Diagnostic, Place } from "../errors/diagnostic.ts";
import { ToubaError } from "../errors/touba_error.ts";
import { undescribedCapabilities } from "./agents/decide.ts";
import type { Host } from "./ports/host.ts";

export interface DryRun {
  /** Each tool that the entry can reach. `fences` is `null` where they could not be worked out. */
  tools: { tool_ref: string; allowed: boolean; fences: Layer[] | null }[];
  faults: Diagnostic[];
  /** Problems that would stop only some calls, and rules that allow more than they seem to. */
  warnings: Diagnostic[];
}

/** How the run would be started. A server, for example, always has an initiator and a journal. */
export interface DryRunSetting {
  hasInitiator: boolean;
  hasJournal: boolean;
}

/** Makes the gate's checks that need no input, for every way that the entry can reach a tool. It starts nothing. */
export function dryRun(
  host: Host,
  entry: Callable,
  start: DryRunSetting = { hasInitiator: true, hasJournal: true },
): DryRun {
  const { program, provider, secrets } = host;
  const manifest = host.bound?.manifest;
  const reached = program.reachableFrom(entry);
  const errors: ToubaError[] = [];
  const possible: ToubaError[] = [];
  if (manifest) {
    collect(errors, () => checkInputsExist(program, manifest));
    const takenByNone = inputsNotTaken(manifest, reached);
    const onlyBelow = inputsNotTaken(manifest, [entry]).filter((name) => !takenByNone.includes(name));
    possible.push(...onlyBelow.map((name) => inputNotOfEntry(manifest, entry, name)));
    const place = manifest.placeOf(["untrusted_data", "approval_policy"]);
    possible.push(...checkSigners(manifest.value.untrusted_data?.approval_policy, start, place));
  }

  const tools = [...requestersByTool(program, entry)].map(([tool, requesters]) => {
    const checks = requesters.map((requester) => checkTool(host, tool, requester));
    const refusals = [
      ...checks.flatMap(({ refusals }) => refusals),
      ...checkSigners(tool.approval, start, placeOf(tool)),
    ];
    const binding = manifest?.value.bindings.get(tool.ref);
    if (manifest && binding) {
      const { approval_policy: policy, rate_limit } = binding;
      const unsignable = checkSigners(policy, start, placeInBinding(manifest, tool.ref, "approval_policy"));
      (policy?.unless?.length ? possible : refusals).push(...unsignable);
      if ((rate_limit ?? (binding.served && binding.served.rate_limit)) && !start.hasJournal) {
        refusals.push(rateLimitNeedsJournal(manifest, tool));
      }
    }
    errors.push(...refusals);
    return { tool_ref: tool.ref, allowed: refusals.length === 0, fences: checks[0]?.layers ?? null };
  });

  for (const statement of reached.flatMap((callable) => "body" in callable ? flatten(callable.body) : [])) {
    if (statement.kind === "approval") errors.push(...checkSigners(statement.policy, start, placeOf(statement)));
  }
  const agents = reached.filter((callable) => callable.kind === "agent");
  if (provider && agents.length > 0) {
    errors.push(...agents.flatMap((agent) => undescribedCapabilities(program, agent)));
    for (const handle of manifest?.value.provider_secrets ?? []) {
      collect(errors, () => secrets.current().resolve(handle, Date.now()));
    }
  }
  const distinct = new Map(errors.flatMap((error) => error.diagnostics).map((fault) => [fault.message, fault]));
  const warnings = [
    ...possible.map(({ diagnostics: [first] }): Diagnostic => ({ ...first!, severity: "warning" })),
    ...unaskedCalls(program, manifest, entry).map(({ warning }) => warning),
  ];
  return { tools, faults: [...distinct.values()], warnings };
}

function inputNotOfEntry(manifest: Manifest, entry: Callable, name: string): ToubaError {
  const message = `${
    nameOf(entry.ref)
  } takes no input ${name}, so untrusted_data does not mark the ${name} that it passes on`;
  return new ToubaError("InvalidToolBindingManifest", message, {
    help: "name the entry's own input that the text comes in by",
    place: manifest.placeOf(["untrusted_data", "inputs"]),
  });
}

function checkSigners(policy: Policy | null | undefined, { hasInitiator }: DryRunSetting, place: Place): ToubaError[] {
  const refusals: ToubaError[] = [];
  if (policy && !hasInitiator) {
    collect(refusals, () => checkCanBeSigned({ policy, initiator: null, previous_signer: null }));
  }
  return refusals.map((error) => error.at(place));
}

function checkTool({ program, todaysProgram, bound, secrets }: Host, tool: Tool, requester: Requester): Preflight {
  if (!bound) return { passed: false, refusals: [manifestMissing(tool)] };
  return preflight(
    {
      program,
      todaysProgram,
      manifest: bound.manifest,
      // Whether a caller has their own key is known only at the time of the call.
      resolveSecret: (handle) => secrets.isPerIdentity?.(handle) ? "" : secrets.current().resolve(handle, Date.now()),
      planLayers: (tool, binding) => bound.handlers.admit(tool, binding, bound.manifest),
    },
    tool,
    requester,
  );
}

function requestersByTool(program: Program, entry: Callable): Map<Tool, Requester[]> {
  const requesters = new Map<Tool, Requester[]>();
  const seen = new Set<string>();
  const reached: [callee: Callable, caller?: Callable, agent?: Agent][] = [[entry]];
  for (const [callee, caller, outerAgent] of reached) {
    if (callee.kind === "tool") requesters.getOrInsert(callee, []).push({ caller, agent: outerAgent });
    const agent = callee.kind === "agent" ? callee : outerAgent;
    if (seen.has(`${callee.ref} ${agent?.ref}`)) continue;
    seen.add(`${callee.ref} ${agent?.ref}`);
    for (const ref of targetsOf(callee)) reached.push([program.callable(ref), callee, agent]);
  }
  return requesters;
}

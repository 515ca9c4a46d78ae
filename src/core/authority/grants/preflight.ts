import type { Tool } from "../../air/model.ts";
import type { Program } from "../../air/program.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { bindingOf, checkAgentScope, missingAuthority, type Requester } from "./admission.ts";
import { checkConstraintsFit } from "../rules/constraints.ts";
import type { Binding, Manifest } from "../manifest/manifest.ts";
import type { Layer } from "./permissions.ts";

/** What the checks need. Each function throws a `ToubaError` to refuse. */
export interface PreflightContext {
  program: Program;
  /** Set for a run on an older program. */
  todaysProgram?: Program;
  manifest: Manifest;
  /** Absent where there is no secrets profile to ask, as in `inspect`. */
  resolveSecret?(handle: string): string;
  planLayers(tool: Tool, binding: Binding): Layer[];
}

export type Preflight =
  | { passed: true; refusals: []; binding: Binding; secrets: Record<string, string>; layers: Layer[] }
  /** The refusals are in the order that the gate reports them. */
  | { passed: false; refusals: ToubaError[]; layers?: Layer[] };

/** Caches the last tool and caller for which each binding passed. Programs and manifests are immutable once read. */
const authorised = new WeakMap<Binding, { tool: Tool; caller: Requester["caller"] }>();

/** Runs every check of a call that needs no input. The gate, `--dry-run` and `inspect` all share this function. */
export function preflight(context: PreflightContext, tool: Tool, requester: Requester): Preflight {
  const { program, manifest, resolveSecret } = context;
  const refusals: ToubaError[] = [];
  const secrets: Record<string, string> = {};
  const binding = collect(refusals, () => bindingOf(manifest, tool));
  if (!binding) return { passed: false, refusals };

  const isKnownGood = authorised.get(binding)?.tool === tool && authorised.get(binding)?.caller === requester.caller;
  if (!isKnownGood) refusals.push(...missingAuthority(manifest, tool, binding, requester));
  if (!isKnownGood && refusals.length === 0) authorised.set(binding, { tool, caller: requester.caller });
  if (resolveSecret) {
    for (const handle of tool.secrets) collect(refusals, () => secrets[handle] = resolveSecret(handle));
  }
  for (const handle of tool.secrets) collect(refusals, () => checkAgentScope(manifest, requester, handle));
  collect(refusals, () => checkConstraintsFit(program, manifest, tool, binding, context.todaysProgram));
  const layers = collect(refusals, () => context.planLayers(tool, binding));
  if (!layers || refusals.length > 0) return { passed: false, refusals, layers };
  return { passed: true, refusals: [], binding, secrets, layers };
}

/** Runs a check. If it refuses, the error is added to `refusals` instead of being thrown. */
export function collect<T>(refusals: ToubaError[], check: () => T): T | undefined {
  try {
    return check();
  } catch (thrown) {
    if (!(thrown instanceof ToubaError)) throw thrown;
    refusals.push(thrown);
    return undefined;
  }
}

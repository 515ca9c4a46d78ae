import type { Agent, Callable, Ref, Tool } from "../../../core/air/model.ts";
import { type Program, targetsOf } from "../../../core/air/program.ts";
import { checkAgentScope, missingAuthority } from "../../../core/authority/grants/admission.ts";
import { checkCaller } from "../../../core/authority/grants/callers.ts";
import type { Manifest } from "../../../core/authority/manifest/manifest.ts";
import { type Refusal, refusalBy } from "./tool_view.ts";

/** A way from a caller to a tool. */
export interface CallRoute {
  tool: Ref;
  /** The callers in between. */
  via: Ref[];
  needsFallback: boolean;
  /** What refuses this route in particular. The tool may also be refused for every caller. */
  refusal: Refusal | undefined;
}

interface Step extends Omit<CallRoute, "tool"> {
  callable: Callable;
  /** The innermost agent, whose secret scope applies. */
  agent: Agent | undefined;
}

/** For each tool that `start` can lead to, the shortest way that gets through, or else the shortest that is refused. */
export function routesFrom(program: Program, manifest: Manifest | undefined, start: Callable): CallRoute[] {
  const routes = new Map<Ref, CallRoute>();
  const seen = new Set<string>();
  const steps: Step[] = [{ callable: start, agent: undefined, via: [], needsFallback: false, refusal: undefined }];
  for (const step of steps) {
    const caller = step.callable;
    const agent = caller.kind === "agent" ? caller : step.agent;
    const state = `${caller.ref} ${agent?.ref} ${step.refusal === undefined}`;
    if (seen.has(state)) continue;
    seen.add(state);
    const via = step === steps[0] ? [] : [...step.via, caller.ref];
    for (const ref of targetsOf(caller)) {
      const callee = program.callable(ref);
      const needsFallback = step.needsFallback || isFallbackOnly(caller, ref);
      const refusal = step.refusal ?? refusalOfCall(manifest, caller, callee, agent);
      if (callee.kind !== "tool") steps.push({ callable: callee, agent, via, needsFallback, refusal });
      else if (!routes.has(ref) || (routes.get(ref)!.refusal && !refusal)) {
        routes.set(ref, { tool: ref, via, needsFallback, refusal });
      }
    }
  }
  return [...routes.values()];
}

export function isFallbackOnly(caller: Callable, target: Ref): boolean {
  return "on_failure" in caller && !caller.uses.includes(target);
}

/** Why `caller`, working for `agent`, may not call `callee`. */
export function refusalOfCall(
  manifest: Manifest | undefined,
  caller: Callable,
  callee: Callable,
  agent: Agent | undefined,
): Refusal | undefined {
  const [forbidden] = refusalBy(() => checkCaller(caller, callee));
  return forbidden ?? (manifest && callee.kind === "tool" ? outOfScope(manifest, caller, callee, agent) : undefined);
}

function outOfScope(manifest: Manifest, caller: Callable, tool: Tool, agent: Agent | undefined): Refusal | undefined {
  const binding = manifest.value.bindings.get(tool.ref);
  const faults = binding ? missingAuthority(manifest, tool, binding, { caller, agent }) : [];
  return faults.find(({ code }) => code === "MemoryNotGrantedToOwner") ??
    tool.secrets.flatMap((handle) => refusalBy(() => checkAgentScope(manifest, { caller, agent }, handle)))[0];
}

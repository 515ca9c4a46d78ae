import type { Agent, Callable, Capability, MemoryAccess, Tool } from "../../air/model.ts";
import { nameOf, placeOf } from "../../air/refs.ts";
import type { Code } from "../../errors/codes.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { type Binding, type Manifest, placeInBinding } from "../manifest/manifest.ts";
import { requiredCapabilities } from "./permissions.ts";

/** Who asks for a tool. */
export interface Requester {
  /** `undefined` when the tool is the run's entry. */
  caller: Callable | undefined;
  agent: Agent | undefined;
}

export function manifestMissing(tool: Tool): ToubaError {
  return new ToubaError("ToolBindingManifestMissing", `${nameOf(tool.ref)} is a tool, and the run has no manifest`, {
    help: "pass one with --manifest; touba manifest generate, or touba prepare --mode write in a project, drafts one",
    place: placeOf(tool),
  });
}

export function bindingOf(manifest: Manifest, tool: Tool): Binding {
  const binding = manifest.value.bindings.get(tool.ref);
  if (binding) return binding;
  throw new ToubaError("ToolBindingMissing", `the manifest has no binding for ${tool.ref}`, {
    help: "add one under bindings; touba prepare --mode write does so in a project",
    place: manifest.placeOf(["bindings"], "key"),
  });
}

/**
 * One error for each thing that a tool needs and its binding or its caller lacks, in the order the gate reports them.
 */
export function missingAuthority(
  manifest: Manifest,
  tool: Tool,
  binding: Binding,
  { caller }: Requester,
): ToubaError[] {
  const faults: ToubaError[] = [];
  const refuse = (code: Code, needs: string, field: string, help: string, facts: Record<string, string>): number =>
    faults.push(
      new ToubaError(code, `${nameOf(tool.ref)} requires ${needs}, and its binding does not grant it`, {
        help,
        place: placeInBinding(manifest, tool.ref, field),
        facts,
      }),
    );

  const ungranted = requiredCapabilities(tool).filter((capability) => !binding.grants.includes(capability));
  for (const code of GRANT_CODES) {
    for (const capability of ungranted.filter((each) => grantCode(each) === code)) {
      const help = `if this tool should ${PURPOSES[capability]}, add "${capability}" to its grants`;
      refuse(code, capability, "grants", help, { capability });
    }
  }
  for (const { memory_ref, access } of tool.memories) {
    if (binding.memories.some((granted) => granted.ref === memory_ref && granted.access === access)) continue;
    const help = `if it should, add { "ref": "${memory_ref}", "access": "${access}" } to its memories`;
    refuse("MemoryNotGrantedToBinding", `to ${access} ${nameOf(memory_ref)}`, "memories", help, { memory_ref, access });
  }
  for (const memory of tool.memories) {
    if (caller && !hasScope(caller, memory)) faults.push(ownerLacksScope(caller, tool, memory));
  }
  for (const handle of tool.secrets) {
    if (binding.secrets.includes(handle)) continue;
    const facts = { secret_handle: handle, reason: "not_bound" };
    refuse(
      "SecretRequiredButNotBound",
      `the secret ${handle}`,
      "secrets",
      `if it should have it, add "${handle}" to its secrets`,
      facts,
    );
  }
  return faults;
}

/** When an agent makes the call, the handle must also be in that agent's scope. An agent with no entry has none. */
export function checkAgentScope(manifest: Manifest, { agent }: Requester, handle: string): void {
  if (!agent || manifest.value.agent_secret_scopes.get(agent.ref)?.includes(handle)) return;
  throw new ToubaError("SecretNotGrantedToAgent", `${handle} is not in the secret scope of ${nameOf(agent.ref)}`, {
    help: `if this agent's tools should have it, list it under "${agent.ref}" in agent_secret_scopes`,
    place: manifest.placeOf(["agent_secret_scopes", agent.ref]),
    facts: { secret_handle: handle, reason: "not_in_agent_scope", agent_ref: agent.ref },
  });
}

const GRANT_CODES = ["MemoryGrantMissing", "SecretReadGrantMissing", "ToolCapabilityNotGranted"] as const;

const PURPOSES: Record<Capability, string> = {
  network: "reach the network",
  external_api: "call an outside service",
  filesystem_read: "read files",
  filesystem_write: "write files",
  process: "start programs",
  secret_read: "receive secrets",
  human_approval: "act on an approval",
  memory_read: "read a memory",
  memory_write: "write a memory",
};

function grantCode(capability: Capability): (typeof GRANT_CODES)[number] {
  if (capability.startsWith("memory_")) return "MemoryGrantMissing";
  return capability === "secret_read" ? "SecretReadGrantMissing" : "ToolCapabilityNotGranted";
}

function hasScope(caller: Callable, { memory_ref, access }: MemoryAccess): boolean {
  return caller.memories.some((scope) => scope.memory_ref === memory_ref && scope.access === access);
}

function ownerLacksScope(caller: Callable, tool: Tool, { memory_ref, access }: MemoryAccess): ToubaError {
  const memory = nameOf(memory_ref);
  const message = `${nameOf(tool.ref)} would ${access} ${memory}, which ${nameOf(caller.ref)} may not`;
  return new ToubaError("MemoryNotGrantedToOwner", message, {
    help: `add "memory ${memory} ${access}" to ${nameOf(caller.ref)}, and compile the source again`,
    place: placeOf(caller),
    facts: { memory_ref, access },
  });
}

/** The one definition of what each grant opens, and of which layer of the sandbox enforces it. */

import type { Capability, Tool } from "../../air/model.ts";
import type { Binding } from "../manifest/manifest.ts";
import { mcpHandlerOf } from "../servers/server_refs.ts";

/** A layer of the sandbox: Deno's permissions, or the operating system's sandbox. */
export type Layer = "permissions" | "os";

/** A list in a binding's `sandbox`. */
export type SandboxScope = "network_hosts" | "commands" | "read_paths" | "write_paths" | "code_paths";

/** Any one of `openedBy` opens a scope, and an empty list means that it needs no grant. */
export const SCOPES: Record<SandboxScope, { openedBy: Capability[]; enforcedBy: Layer[] }> = {
  network_hosts: { openedBy: ["network", "external_api"], enforcedBy: ["permissions", "os"] },
  commands: { openedBy: ["process"], enforcedBy: ["permissions"] },
  read_paths: { openedBy: ["filesystem_read", "memory_read"], enforcedBy: ["permissions", "os"] },
  write_paths: { openedBy: ["filesystem_write", "memory_write"], enforcedBy: ["permissions", "os"] },
  code_paths: { openedBy: [], enforcedBy: ["permissions", "os"] },
};

/** What a tool's declaration asks for. */
export type Needs = Pick<Tool, "requires" | "secrets" | "memories">;

/** What a handler may touch, to the extent that its sandbox enforces it. Paths are as the manifest writes them. */
export interface Permissions {
  layers: Layer[];
  /** The scopes that the tool's grants open, even if their lists are empty. */
  opened: SandboxScope[];
  network_hosts: string[] | "any";
  /** Whether a person is asked about an unlisted host. Otherwise it is refused. */
  asksOfOtherHosts: boolean;
  commands: string[] | "any";
  read_paths: string[];
  write_paths: string[];
  code_paths: string[];
}

/** A capability opens something only when the tool requires it and the binding grants it. */
export function effectivePermissions(tool: Needs, binding: Binding): Permissions {
  const { sandbox, grants } = binding;
  // One process serves all the tools of a server, so it has all that the server is granted.
  const required = binding.served === undefined ? requiredCapabilities(tool) : grants;
  const opened = scopesOpenedBy(required.filter((capability) => grants.includes(capability)));
  const ifOpened = <List>(scope: SandboxScope, list: List): List | [] => opened.includes(scope) ? list : [];
  return {
    layers: layersOf(binding),
    opened,
    network_hosts: ifOpened("network_hosts", sandbox.network_hosts ?? (sandbox.other_hosts === "ask" ? [] : "any")),
    asksOfOtherHosts: sandbox.other_hosts === "ask" && opened.includes("network_hosts") &&
      layersOf(binding).includes("os"),
    commands: ifOpened("commands", sandbox.commands ?? "any"),
    read_paths: ifOpened("read_paths", sandbox.read_paths ?? []),
    write_paths: ifOpened("write_paths", sandbox.write_paths ?? []),
    code_paths: sandbox.code_paths ?? [],
  };
}

export function scopesOpenedBy(capabilities: Capability[]): SandboxScope[] {
  return (Object.keys(SCOPES) as SandboxScope[]).filter((scope) => {
    const { openedBy } = SCOPES[scope];
    return openedBy.length === 0 || openedBy.some((capability) => capabilities.includes(capability));
  });
}

/** The layers that a binding asks for, whether or not this machine has them. */
export function layersOf({ handler, grants, sandbox, client }: Binding): Layer[] {
  if (client !== undefined) return ["os"];
  if (remoteUrlOf({ handler })) return [];
  if (handler.kind !== "process" || handler.command !== "deno") return sandbox.required === false ? [] : ["os"];
  // Deno's permissions confine the handler itself, but not the programs that it starts.
  return sandbox.required ?? grants.includes("process") ? ["permissions", "os"] : ["permissions"];
}

/** Whether a binding opts out of the OS sandbox, so that its process or a child of it can do all that the user can. */
export function isUnconfined(binding: Binding): boolean {
  const byDefault = layersOf({ ...binding, sandbox: { ...binding.sandbox, required: undefined } });
  return binding.sandbox.required === false && byDefault.includes("os");
}

export const OPT_OUT = '"sandbox": { "required": false }';

/** The wording that every report uses for a binding that opts out of the sandbox. */
export const UNCONFINED = "runs outside the OS sandbox, and can do all that this user can";

/**
 * The URL of a remote server, if the binding has one. It has no process to confine, so Touba's own client enforces
 * `network_hosts`.
 */
export function remoteUrlOf({ handler }: Pick<Binding, "handler">): string | undefined {
  return mcpHandlerOf({ handler })?.url;
}

/** The lists that a binding writes and no layer of its sandbox enforces. */
export function unenforcedScopes(binding: Binding): SandboxScope[] {
  const layers = layersOf(binding);
  return (Object.keys(SCOPES) as SandboxScope[]).filter((scope) => {
    if (binding.sandbox[scope] === undefined || (scope === "network_hosts" && remoteUrlOf(binding))) return false;
    return !SCOPES[scope].enforcedBy.some((layer) => layers.includes(layer));
  });
}

/** Secrets and memories need their grant even if `requires` was edited out of the AIR. */
export function requiredCapabilities({ requires, secrets, memories }: Needs): Capability[] {
  const implied = memories.map(({ access }): Capability => `memory_${access}`);
  if (secrets.length > 0) implied.push("secret_read");
  return [...new Set([...requires, ...implied])];
}

/** With no program to say what a tool requires, it is taken to need all that its binding grants. */
export function needsOf({ grants, secrets, memories }: Binding): Needs {
  return { requires: grants, secrets, memories: memories.map(({ ref, access }) => ({ memory_ref: ref, access })) };
}

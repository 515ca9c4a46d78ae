import { dirname, join, relative, resolve } from "node:path";
import type { Ref, Tool } from "../../core/air/model.ts";
import { nameOf } from "../../core/air/refs.ts";
import { listsEndpoint, parseHostEntry } from "../../core/authority/grants/host_list.ts";
import {
  effectivePermissions,
  type Layer,
  layersOf,
  type Needs,
  OPT_OUT,
  type Permissions,
  type SandboxScope,
  SCOPES,
  unenforcedScopes,
} from "../../core/authority/grants/permissions.ts";
import { type Binding, type Manifest, placeInBinding } from "../../core/authority/manifest/manifest.ts";
import type { Code } from "../../core/errors/codes.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import type { Secrets } from "../../core/runtime/ports/secrets.ts";
import { exists, lineage, realPath } from "../files/paths.ts";
import type { BackEnd } from "./back_end.ts";
import { findSandbox } from "./find_sandbox.ts";
import { type HandlerEntry, handlerEntry, manifestFolder, workingFolder } from "./handler_entry.ts";
import { installedSdks, type ProtectedPaths, Protections } from "./protections.ts";
import { gitFoldersOf, linkedPackagesOf } from "./repository.ts";
import { startError } from "./start_error.ts";

/** The context that every handler of a run shares. */
export interface LaunchContext {
  manifest: Manifest;
  protectedPaths: ProtectedPaths;
  /** Handles, and the variables that the secrets profile reads. `handler.env` may list none of them. */
  reservedVariables: ReadonlySet<string>;
  secrets: Secrets;
  /** Rejects when a handler's files no longer match the supply-chain lock. */
  checkCode?(toolRef: Ref): Promise<void> | undefined;
  /** The manifest that is in force, which may be newer than the one that a process started under. */
  currentManifest?(): Manifest;
  lockedFiles?(toolRef: Ref): LockedFile[];
  /** Present under `--handler-logs`, and says which bindings that covers. */
  logs?(binding: Binding): boolean;
}

/** A file of code that the supply-chain lock covers, by its absolute path. */
export interface LockedFile {
  file: string;
  digest: string;
}

/** One tool's binding, with the context that it is launched in. */
export interface Bound extends LaunchContext {
  tool: Tool;
  binding: Binding;
  /** Set when the process serves the calls of a single identity. */
  identity?: string;
}

/** A binding's effective permissions, with absolute paths and with its own code among the `code_paths`. */
export type Scopes = Pick<Permissions, SandboxScope>;

export interface SandboxPlan {
  layers: Layer[];
  scopes: Scopes;
  entry: HandlerEntry | undefined;
  protections: Protections;
}

/** Variables that would configure the supervisor's own runtime, outside the handler's permissions. */
const RUNTIME_VARIABLE = /^(NODE_OPTIONS$|DENO_(?!CERT$|TLS_CA_STORE$)|LD_|DYLD_)/i;
const PATH_SCOPES = ["code_paths", "read_paths", "write_paths"] as const;
const SHELL_SYNTAX = /^~([\\/]|$)|\*/;

/** The part of `Bound` that is known without running anything, which is all that `inspect` has. */
export type DeclaredBinding = Pick<Bound, "manifest" | "binding" | "protectedPaths" | "reservedVariables"> & {
  tool: Needs & { ref: Ref };
};

/** Decides what a binding's handler may touch, and refuses a binding that could not be enforced on any machine. */
export function checkSandbox(bound: DeclaredBinding): SandboxPlan {
  const { manifest, binding, protectedPaths } = bound;
  const layers = layersOf(binding);
  const entry = handlerEntry(manifest, binding);
  checkVariables(bound);
  if (layers.includes("permissions")) checkDenoArguments(bound, entry);
  checkLists(bound);
  checkBrokeredSecrets(bound);
  const protections = new Protections(manifest, protectedPaths);
  return { layers, scopes: scopesOf(bound, protections, layers.length > 0 ? entry : undefined), entry, protections };
}

/** As `checkSandbox`, and also refuses a binding that cannot start on this machine. */
export function planSandbox(bound: DeclaredBinding): SandboxPlan {
  const { manifest, binding } = bound;
  const plan = checkSandbox(bound);
  const { layers, entry } = plan;
  sandboxOf(bound);
  const error = startError(manifest, binding, entry, layers.includes("permissions"));
  if (error) {
    const [message, help, ...field] = error;
    throw refusal(bound, "ToolHandlerProcessError", message, help, "handler", ...field);
  }
  return plan;
}

/** The back end for a binding's process, if it asks for the OS sandbox. Throws if this machine has none. */
export function sandboxOf(bound: DeclaredBinding): BackEnd | undefined {
  if (!layersOf(bound.binding).includes("os")) return undefined;
  const found = findSandbox();
  if ("backEnd" in found) return found.backEnd;
  const message = `requires the OS sandbox, and ${found.lack}`;
  const help = bound.binding.client
    ? found.help
    : `${found.help}; or let it do all that this user can, with ${OPT_OUT}`;
  throw refusal(bound, "HandlerSandboxUnavailable", message, help, "sandbox", "required");
}

/** An error about a field of the binding. `message` follows the tool's name. */
export function refusal(
  { manifest, tool, binding: { client } }: DeclaredBinding,
  code: Code,
  message: string,
  help: string,
  ...field: (string | number)[]
): ToubaError {
  if (client !== undefined) {
    const place = manifest.placeOf(["clients", client, ...field.filter((key) => key !== "handler")]);
    return new ToubaError(code, `the client ${client} ${message}`, { help, place });
  }
  const place = placeInBinding(manifest, tool.ref, ...field);
  return new ToubaError(code, `the handler of ${nameOf(tool.ref)} ${message}`, { help, place });
}

function checkVariables(bound: DeclaredBinding): void {
  const { binding, reservedVariables } = bound;
  binding.handler.env.forEach((name, index) => {
    if (!reservedVariables.has(name) && !binding.secrets.includes(name)) return;
    const help = "take it out of env; a secret reaches a handler when its tool declares the handle";
    const message = `lists ${name} in env, and that variable holds a secret`;
    throw refusal(bound, "InvalidToolBindingManifest", message, help, "handler", "env", index);
  });
  for (const name of binding.handler.variables.keys()) {
    const field = ["handler", "variables", name];
    if (binding.secrets.includes(name)) {
      const message = `sets ${name} in variables, and that is the handle of a secret`;
      throw refusal(bound, "InvalidToolBindingManifest", message, "take it out of variables", ...field);
    }
    if (RUNTIME_VARIABLE.test(name) && layersOf(binding).includes("permissions")) {
      const message = `sets ${name} in variables, which would configure the runtime inside Touba`;
      throw refusal(bound, "InvalidToolBindingManifest", message, "take it out of variables", ...field);
    }
  }
}

function checkDenoArguments(bound: DeclaredBinding, entry: HandlerEntry | undefined): void {
  const before = bound.binding.handler.args.slice(0, entry?.argIndex);
  if (entry && !before.some((arg) => arg.startsWith("-"))) return;
  const help = 'write only the file, as in "args": ["handlers/search.handler.ts"]; permissions come from the grants';
  const message = entry ? "gives flags to deno, which here is the runtime inside Touba" : "names no file for deno";
  throw refusal(bound, "InvalidToolBindingManifest", message, help, "handler", "args");
}

function checkLists(bound: DeclaredBinding): void {
  const { sandbox } = bound.binding;
  const [list] = unenforcedScopes(bound.binding);
  if (list) {
    const isForAny = SCOPES[list].enforcedBy.includes("os");
    const means = isForAny ? 'take "required": false out of its sandbox' : 'run it with "command": "deno"';
    const message = `has sandbox.${list}, which no layer of its sandbox enforces`;
    throw refusal(bound, "HandlerSandboxScopeUnsupported", message, `${means}, or remove the list`, "sandbox", list);
  }
  sandbox.network_hosts?.forEach((host, index) => {
    if (parseHostEntry(host)) return;
    const url = URL.parse(`http://${host}`);
    const help = url && /\P{ASCII}/u.test(host)
      ? `write its name in ASCII: ${url.hostname}`
      : 'write "api.example.com", "api.example.com:443" or "*.example.com", with no scheme or path';
    const message = "has an entry in sandbox.network_hosts that is not a host";
    throw refusal(bound, "HandlerSandboxScopeUnsupported", message, help, "sandbox", "network_hosts", index);
  });
}

function checkBrokeredSecrets(bound: DeclaredBinding): void {
  const { brokered_secrets, secrets, sandbox: { network_hosts } } = bound.binding;
  for (const [handle, { hosts }] of brokered_secrets) {
    if (!secrets.includes(handle)) {
      const message = `has ${handle} in brokered_secrets, and not in secrets`;
      throw refusal(bound, "InvalidToolBindingManifest", message, "list it in both", "brokered_secrets", handle);
    }
    const unlisted = hosts.findIndex((host) => network_hosts && !listsEndpoint(network_hosts, parseHostEntry(host)!));
    if (unlisted < 0) continue;
    const message = `would send ${handle} to a host that sandbox.network_hosts does not allow`;
    const field = ["brokered_secrets", handle, "hosts", unlisted];
    throw refusal(bound, "InvalidToolBindingManifest", message, "list the host in both", ...field);
  }
}

function scopesOf(bound: DeclaredBinding, protections: Protections, entry: HandlerEntry | undefined): Scopes {
  const { manifest, binding } = bound;
  const { sandbox } = binding;
  const isMasked = layersOf(binding).includes("os");
  const project = manifestFolder(manifest);

  function refuseReach(reached: string | undefined, what: string, help: string, ...field: (string | number)[]): void {
    if (reached === undefined) return;
    const message = `has ${what} that reaches ${relative(project, reached) || "."}, which is protected`;
    throw refusal(bound, "HandlerSandboxScopeUnsupported", message, help, ...field);
  }

  function checkPaths(list: typeof PATH_SCOPES[number]): void {
    sandbox[list]?.forEach((written, index) => {
      if (SHELL_SYNTAX.test(written)) {
        const message = `has an entry in sandbox.${list} with ~ or *, which Touba does not expand`;
        const help = "write a whole path, or one from the manifest; a folder stands for all that is below it";
        throw refusal(bound, "HandlerSandboxScopeUnsupported", message, help, "sandbox", list, index);
      }
      const path = resolve(project, written);
      const reached = list === "write_paths"
        ? protections.againstWriting(path, isMasked, sandbox.git_writable)
        : protections.againstReading(path, isMasked);
      const help = 'list only the subfolders that it needs, such as "data"';
      refuseReach(reached, `an entry in sandbox.${list}`, help, "sandbox", list, index);
    });
  }

  const ownCode = entry ? protections.codeAround(binding, entry.path) : [];
  // With no file of its own, as under `npx`, a command still looks for packages from its working folder.
  if (entry || isMasked) ownCode.push(...packagesAbove(entry ? dirname(entry.path) : workingFolder(manifest, binding)));
  for (const path of ownCode) {
    refuseReach(protections.againstReading(path), "code", "keep code and secrets in separate folders", "handler");
  }
  // A list is checked even when no grant opens it.
  for (const list of PATH_SCOPES) checkPaths(list);
  const permissions = effectivePermissions(bound.tool, bound.binding);
  const absolute = (paths: string[]): string[] => paths.map((path) => resolve(project, path));
  const [read, write] = [absolute(permissions.read_paths), absolute(permissions.write_paths)];
  const beside = (scopes: string[], find: (scope: string) => string[]): string[] =>
    isMasked
      ? scopes.flatMap((scope) => find(realPath(scope))).filter((path) => !protections.againstReading(path))
      : [];
  return {
    network_hosts: permissions.network_hosts,
    commands: permissions.commands,
    read_paths: [
      ...read,
      ...beside([...read, ...write], (scope) => [...gitFoldersOf(scope), ...linkedPackagesOf(scope)]),
    ],
    write_paths: [...write, ...sandbox.git_writable ? beside(write, gitFoldersOf) : []],
    code_paths: [...ownCode, ...absolute(permissions.code_paths)],
  };
}

/** Everywhere that an import of a package, written in `folder`, can be found. */
function packagesAbove(folder: string): string[] {
  return [...lineage(folder).map((each) => join(each, "node_modules")).filter(exists), ...installedSdks(folder)];
}

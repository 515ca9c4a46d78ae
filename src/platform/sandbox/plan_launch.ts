import { dirname, join, resolve } from "node:path";
import { ENTRY_VARIABLE, PARENT_VARIABLE } from "../../../sdk/frames.ts";
import { effectivePermissions, type Layer } from "../../core/authority/grants/permissions.ts";
import { PRIVATE_HOME } from "../../core/authority/manifest/placeholders.ts";
import { fileError } from "../files/file_error.ts";
import { fileUrl } from "../files/file_url.ts";
import { findProgram } from "../files/find_program.ts";
import { exists, isFile, lineage, realPath } from "../files/paths.ts";
import type { BackEnd, SandboxPolicy } from "./back_end.ts";
import { batchArguments, isBatchFile } from "./batch_file.ts";
import { privateCacheFolder } from "./cache_folder.ts";
import { certificatePaths } from "./certificate_variables.ts";
import { clientMasks } from "./client_masks.ts";
import { fillHandles } from "./fill_handles.ts";
import { manifestFolder, workingFolder } from "./handler_entry.ts";
import { homesFolder } from "./homes.ts";
import { Masks } from "./masks.ts";
import { SDK_FOLDER, SUPERVISOR_FOLDER, supervisorCommand } from "./own_files.ts";
import { type Bound, planSandbox, refusal, sandboxOf, type SandboxPlan } from "./plan_sandbox.ts";
import type { ProcessCommand } from "./process_group.ts";
import { bytecodeFolders, withOwnBytecode } from "./python_bytecode.ts";
import { gitIdentity } from "./repository.ts";
import type { Route } from "./route.ts";
import { runtimePaths } from "./runtime_paths.ts";
import { logsOf } from "./sqlite_files.ts";
import { programOf } from "./start_error.ts";
import { type HandlerJob, JOB_VARIABLE } from "./supervisor/job.ts";
import { hasTerminal, inForeground, onOwnTerminal } from "./terminal.ts";

/** A binding's process, in its sandbox. */
export interface Launch extends ProcessCommand {
  layers: Layer[];
  /** Close them when the process has ended. */
  masks?: Masks;
}

export interface LaunchOptions {
  /** What the process holds for each handle: the value, or a placeholder. */
  secrets?: Record<string, string>;
  /** Variables that Touba sets for the process. */
  variables?: Record<string, string>;
  /** Default variables, which the binding's own override. */
  defaults?: Record<string, string>;
  route?: Route;
  /** A persistent folder to use as HOME in the OS sandbox, if the binding sets none. */
  home?: string;
  client?: ClientLaunch;
}

/** What `touba exec` adds to the launch of a client. */
export interface ClientLaunch {
  /** Arguments to add after the manifest's own. */
  args: string[];
  cwd: string;
  /** Paths of the tools that its shell needs, and of Touba's own files. */
  readable: string[];
  /** A folder that it shares with Touba. */
  folder: string;
  /** Files that it must not create, since the next `touba exec` would read them. */
  reserved: string[];
}

/** How to start a binding's process. Plan each start anew, because a link in a scope may have moved since the last. */
export function planLaunch(bound: Bound, options: LaunchOptions): Launch {
  const { secrets = {}, variables, defaults, route, home, client } = options;
  const plan = planSandbox(bound);
  const { manifest, binding } = bound;
  const { layers, entry } = plan;
  const own: Record<string, string> = {
    ...defaults,
    ...binding.sandbox.git_writable && gitIdentity(plan.scopes.write_paths),
    ...inheritedVariables(bound),
    ...Object.fromEntries([...binding.handler.variables].map(([name, text]) => [name, fillHandles(text, secrets)])),
  };
  const homePath = own.HOME ?? sandboxOf(bound)?.homePath ?? home;
  for (const [name, text] of binding.handler.variables) {
    if (homePath && text.includes(PRIVATE_HOME)) own[name] = own[name]!.replaceAll(PRIVATE_HOME, () => homePath);
  }
  const env: Record<string, string> = { ...route?.environment(own) ?? own, ...secrets, ...variables };
  if (entry) env[ENTRY_VARIABLE] = fileUrl(realPath(entry.path));
  const args = [...binding.handler.args.map((arg) => fillHandles(arg, secrets)), ...client?.args ?? []];
  const base = { args, cwd: client?.cwd ?? workingFolder(manifest, binding), env, layers };

  const launch = layers.includes("permissions") ? supervised(bound, plan, base, route) : direct(bound, base);
  const sandbox = sandboxOf(bound);
  const locked = bound.lockedFiles?.(bound.tool.ref) ?? [];
  if (!sandbox) {
    return withOwnBytecode({ ...launch, env: { ...launch.env, [PARENT_VARIABLE]: String(Deno.pid) } }, locked);
  }
  for (const path of plan.scopes.write_paths.filter((each) => !exists(each))) makeFolder(realPath(path));
  const masks = masksOf(bound, plan, bytecodeFolders(locked), client);
  try {
    const policy = policyOf(bound, plan, launch, masks, route);
    if (home && !launch.env.HOME) {
      Object.assign(policy, {
        home,
        scratch: policy.scratch.filter((name) => name !== "HOME"),
      });
    }
    const wrapped = client ? wrapClient(sandbox, launch, policy, client) : sandbox.wrap(launch, policy);
    return { ...wrapped, layers, masks };
  } catch (thrown) {
    masks.close();
    throw thrown;
  }
}

function wrapClient(
  sandbox: BackEnd,
  launch: ProcessCommand,
  given: SandboxPolicy,
  { readable, folder }: ClientLaunch,
): ProcessCommand {
  const policy = { ...given, readable: [...given.readable, ...readable], writable: [...given.writable, folder] };
  if (!hasTerminal()) return { ...sandbox.wrap(launch, policy), streams: "inherited" };
  return onOwnTerminal(sandbox.wrap(inForeground(launch, folder), policy));
}

function masksOf(
  { manifest, binding }: Bound,
  { scopes, protections }: SandboxPlan,
  alsoHidden: string[],
  client?: ClientLaunch,
): Masks {
  const [readable, writable] = [[...scopes.code_paths, ...scopes.read_paths], scopes.write_paths];
  const isGitWritable = binding.sandbox.git_writable;
  const covered = protections.coveredIn(readable, writable, isGitWritable);
  // The folder must exist for a mask to cover it, and another process may put its home there at any time.
  if (covered.hidden.includes(realPath(homesFolder()))) makeFolder(homesFolder());
  const isServer = binding.handler.kind !== "process" || client !== undefined;
  const masked = {
    ...covered,
    hidden: [...covered.hidden, ...alsoHidden],
    readable,
    writable,
    isGitWritable,
    isServer,
  };
  return new Masks(client ? clientMasks(manifest, masked, client.reserved) : masked);
}

function inheritedVariables({ tool, binding }: Bound): Record<string, string> {
  const names = [
    ...binding.handler.env,
    ...effectivePermissions(tool, binding).opened.includes("commands") && !binding.client ? ["PATH"] : [],
    // Windows cannot open a socket without this variable.
    ...Deno.build.os === "windows" ? ["SystemRoot"] : [],
  ];
  return Object.fromEntries(names.filter((name) => Deno.env.has(name)).map((name) => [name, Deno.env.get(name)!]));
}

function direct(bound: Bound, base: Omit<Launch, "command">): Launch {
  const command = programOf(bound.manifest, bound.binding)!;
  if (Deno.build.os !== "windows" || !isBatchFile(command)) return { ...base, command };
  const args = batchArguments(command, base.args);
  if (args) return { ...base, command: Deno.env.get("ComSpec") ?? "cmd.exe", args, windowsRawArguments: true };
  const message = 'is a batch file, which cannot safely be given an argument with ", % or a line break';
  const help = "pass that value in handler.variables, or name the program that the batch file starts";
  throw refusal(bound, "ToolHandlerProcessError", message, help, "handler", "args");
}

function supervised(
  bound: Bound,
  { scopes, entry }: SandboxPlan,
  base: Omit<Launch, "command">,
  route?: Route,
): Launch {
  const project = manifestFolder(bound.manifest);
  const locate = (name: string): string => /[\\/]/.test(name) ? resolve(project, name) : name;
  const hosts = scopes.network_hosts;
  const isSandboxed = base.layers.includes("os");
  // The supervisor hides NODE_EXTRA_CA_CERTS from Deno, so the file is also given as DENO_CERT.
  if (base.env.NODE_EXTRA_CA_CERTS) base.env.DENO_CERT ??= base.env.NODE_EXTRA_CA_CERTS;
  const job: HandlerJob = {
    url: base.env[ENTRY_VARIABLE]!,
    variables: [...Object.keys(base.env), ...isSandboxed ? ["HOME"] : []],
    hasPackages: scopes.code_paths.some(holdsPackages),
    permissions: {
      read: pathPermission([SDK_FOLDER, SUPERVISOR_FOLDER, ...scopes.code_paths, ...scopes.read_paths]),
      write: pathPermission(scopes.write_paths),
      net: permission(route?.kind === "proxy" && hosts !== "any" ? [...hosts, route.address] : hosts),
      run: scopes.commands === "any" ? true : permission(scopes.commands.map(locate)),
      // The supervisor gives the handler a copy of its variables instead.
      env: false,
      sys: false,
      ffi: false,
      import: false,
    },
  };
  const env: Launch["env"] = { ...base.env, DENO_NO_UPDATE_CHECK: "1", [JOB_VARIABLE]: JSON.stringify(job) };
  // The OS sandbox gives each process a cache of its own, since a handler's child could poison a shared one.
  if (isSandboxed) delete env.DENO_DIR;
  else env.DENO_DIR = privateCacheFolder();
  const { command, args } = supervisorCommand();
  return { ...base, command, args: [...args, ...base.args.slice(entry!.argIndex + 1)], env };
}

function holdsPackages(path: string): boolean {
  return path.endsWith("node_modules") && exists(path) &&
    Deno.readDirSync(path).some(({ name }) => name !== "@touba" && !name.startsWith("."));
}

/** An empty list becomes `false`, because Deno can read an empty list as allowing everything. */
function permission(list: string[] | "any"): string[] | boolean {
  if (list === "any") return true;
  return list.length > 0 ? list : false;
}

/** Deno checks a symbolic link by its own path, so both the link and its target are listed. */
function pathPermission(paths: string[]): string[] | boolean {
  return permission([...new Set(paths.flatMap((path) => [path, realPath(path)]))]);
}

function policyOf(bound: Bound, plan: SandboxPlan, launch: Launch, masks: Masks, route?: Route): SandboxPolicy {
  const { scopes, entry, protections } = plan;
  const isSupervised = launch.layers.includes("permissions");
  const runtime = [
    ...[launch.command, ...listedPrograms(bound, plan)].flatMap(runtimePaths),
    ...isSupervised ? [SDK_FOLDER, SUPERVISOR_FOLDER] : [],
    ...certificatePaths(launch.env).map((path) => resolve(launch.cwd, path)).filter(exists),
  ];
  const exposing = runtime.find((path) => protections.againstReading(path));
  if (exposing) {
    const message = `cannot be sandboxed: it needs ${exposing} to run, and a protected file is in there`;
    throw refusal(bound, "HandlerSandboxScopeUnsupported", message, "move the project or its secrets", "sandbox");
  }
  // The runtime reads these to learn whether a .js file is a module, and which packages it may import.
  const packageFiles = entry ? lineage(dirname(entry.path)).map((each) => join(each, "package.json")) : [];
  const logs = logsOf(scopes.read_paths, scopes.write_paths);
  return {
    readable: [
      ...runtime,
      ...packageFiles.filter(isFile),
      ...scopes.code_paths,
      ...scopes.read_paths,
      ...logs.readable,
    ],
    writable: [...scopes.write_paths, ...logs.writable],
    readOnly: masks.readOnly,
    hidden: masks.hidden,
    committable: bound.binding.sandbox.git_writable ? masks.hidden.filter(isFile) : [],
    network: route ?? (scopes.network_hosts === "any" ? "any" : "none"),
    scratch: isSupervised ? ["HOME", "TMPDIR", "DENO_DIR"] : ["HOME", "TMPDIR"],
    project: manifestFolder(bound.manifest),
  };
}

function listedPrograms({ manifest }: Bound, { scopes: { commands } }: SandboxPlan): string[] {
  if (commands === "any") return [];
  return commands.flatMap((name) =>
    /[\\/]/.test(name) ? resolve(manifestFolder(manifest), name) : findProgram(name) ?? []
  );
}

/** A write scope is created first, because a sandbox can only grant access to a path that exists. */
function makeFolder(path: string): void {
  try {
    Deno.mkdirSync(path, { recursive: true });
  } catch (thrown) {
    throw fileError(thrown, "write", path);
  }
}

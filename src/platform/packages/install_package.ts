/** Installs a sandboxed `npx` or `uvx` server once, in a folder of Touba's, and starts it from there. */

import { createHash } from "node:crypto";
import { delimiter, dirname, join } from "node:path";
import { layersOf } from "../../core/authority/grants/permissions.ts";
import type { Installed } from "../../core/authority/servers/pins.ts";
import { serverOf } from "../../core/authority/servers/server_refs.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { exists, isWithin, lineage, realPath } from "../files/paths.ts";
import { Progress } from "../files/progress.ts";
import { readPins } from "../project/pins_file.ts";
import { workingFolder } from "../sandbox/handler_entry.ts";
import { dataFolder } from "../sandbox/homes.ts";
import { type Bound, planSandbox } from "../sandbox/plan_sandbox.ts";
import { DOWNLOADS, INSTALLERS, type Workshop } from "./installers.ts";
import { isInstallOf, type PackageCommand, packageCommandOf } from "./package_command.ts";
import { askInstaller, hostsFor, registryOf } from "./registries.ts";
import { runInstaller } from "./run_installer.ts";

/**
 * The package that a server's command would fetch, if any. Like npx, Touba prefers a copy that the project already has.
 */
export function packageToInstall({ manifest, binding }: Bound): PackageCommand | undefined {
  const wanted = packageCommandOf(binding.handler.command, binding.handler.args);
  if (!wanted || !layersOf(binding).includes("os")) return undefined;
  const { runner, name, spec, version } = wanted;
  const isLocal = runner === "npx" && lineage(workingFolder(manifest, binding)).some((folder) => {
    const file = join(folder, "node_modules", name, "package.json");
    if (spec === name) return exists(file) || exists(join(folder, "node_modules/.bin", name));
    return exists(file) && JSON.parse(Deno.readTextFileSync(file)).version === version;
  });
  return isLocal ? undefined : wanted;
}

/** Installs the version that `spec` resolves to now, and returns the lock that another machine needs to do the same. */
export function resolvePackage(bound: Bound, spec: string, signal: AbortSignal): Promise<Installed> {
  const wanted = packageToInstall(bound)!;
  return install(bound, (workshop) => INSTALLERS[wanted.runner].resolve(workshop, wanted, spec), signal);
}

/** Rewrites a server's binding to start from its install, which is made first if this machine lacks it. */
export async function fromInstall(bound: Bound, given?: Installed): Promise<Bound> {
  const { manifest, binding } = bound;
  const wanted = packageToInstall(bound);
  const installed = wanted && (given ?? readPins(manifest).get(serverOf(binding) ?? "")?.installed);
  if (!installed) return bound;
  if (!isInstallOf(wanted, installed)) {
    throw new ToubaError(
      "McpServerNotPinned",
      `the manifest names ${wanted.spec}, and another install of it is pinned`,
      {
        help: "run: touba mcp pin",
      },
    );
  }
  const installer = INSTALLERS[wanted.runner];
  const folder = folderOf(installed);
  if (!exists(folder)) {
    await install(bound, (workshop) => installer.restore(workshop, wanted, installed.lock).then(() => installed));
  }
  const { handler, sandbox } = binding;
  const command = installer.programIn(folder, wanted);
  if (!isWithin(realPath(folder), realPath(command)) || !exists(command)) {
    throw new ToubaError(
      "McpPackageNotInstalled",
      `${installed.package} has no program of the name that is asked for`,
      {
        help: `name it, as in: ${wanted.runner} ${wanted.runner === "npx" ? "-p" : "--from"} PACKAGE PROGRAM`,
      },
    );
  }
  const path = [dirname(command), handler.variables.get("PATH") ?? Deno.env.get("PATH")].join(delimiter);
  return {
    ...bound,
    binding: {
      ...binding,
      handler: { ...handler, command, args: wanted.args, variables: new Map([...handler.variables, ["PATH", path]]) },
      sandbox: { ...sandbox, code_paths: [...sandbox.code_paths ?? [], folder] },
    },
  };
}

/** The sandbox keeps Touba's data folder read-only, whatever a scope holds. */
function packagesFolder(): string {
  return join(dataFolder(), "packages");
}

/**
 * The name is a digest of the whole lock, so two projects share an install only if they pinned exactly the same one.
 */
function folderOf({ package: spec, options, lock }: Installed): string {
  const digest = createHash("sha256").update(JSON.stringify([spec, options, lock])).digest("hex").slice(0, 32);
  return join(packagesFolder(), `${spec.replace(/[^\w.]+/g, "-").replace(/^\W/, "")}-${digest}`);
}

/** Installs in a scratch folder that is renamed when complete, so that an interrupted install is never started. */
async function install(
  bound: Bound,
  fill: (workshop: Workshop) => Promise<Installed>,
  signal?: AbortSignal,
): Promise<Installed> {
  planSandbox(bound);
  using _progress = new Progress(`installing ${packageToInstall(bound)!.spec}`);
  const registry = await registryOf(bound);
  const hosts = await hostsFor(bound, registry);
  Deno.mkdirSync(packagesFolder(), { recursive: true, mode: 0o700 });
  const scratch = Deno.makeTempDirSync({ dir: dataFolder(), prefix: "installing-" });
  const folder = join(scratch, "package");
  try {
    Deno.mkdirSync(join(folder, DOWNLOADS), { recursive: true });
    const installed = await fill({
      registry,
      run: (args, code = []) => runInstaller(bound, { folder, args, hosts, code, signal }),
      ask: (args) => askInstaller(bound, args),
      // A package's script may have left a symbolic link here, which must not lead Touba out of the folder.
      read: (file) =>
        isWithin(realPath(folder), realPath(join(folder, file))) ? Deno.readTextFileSync(join(folder, file)) : "",
      write: (file, text) => Deno.writeTextFileSync(join(folder, file), text, { createNew: true }),
    });
    Deno.removeSync(join(folder, DOWNLOADS), { recursive: true });
    // Another process may have made the same install meanwhile.
    await Deno.rename(folder, folderOf(installed)).catch((thrown) =>
      exists(folderOf(installed)) || Promise.reject(thrown)
    );
    return installed;
  } finally {
    Deno.removeSync(scratch, { recursive: true });
  }
}

import { join, resolve } from "node:path";
import { LISTING } from "../../../bin/deno_settings.mjs";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { fileUrl } from "../files/file_url.ts";
import { exists } from "../files/paths.ts";
import { launcher } from "./launcher.ts";

/**
 * Where Touba's own files are. A build keeps its bundle three folders below this root, as this file is, with copies of
 * `sdk/` and of the supervisor in their places.
 */
const ROOT = resolve(import.meta.dirname!, "../../..");

export const SDK_FOLDER = join(ROOT, "sdk");
export const SUPERVISOR_FOLDER = join(ROOT, "src/platform/sandbox/supervisor");

/** Read once at start-up, since the system reports a different path after the executable has been deleted. */
export const OWN_DENO: string = Deno.execPath();

/** The SDK's entry points, as a package's `exports` names them. */
export const SDK_EXPORTS = { ".": "mod.ts", "./providers": "providers.ts", "./testing": "testing.ts" };

const RESTORE_TIMEOUT_MS = 60_000;

let listedFiles: string[] | undefined;
let restoring: Promise<void> | undefined;

/** The command that starts this same Touba again. `denoFlags` are for a checkout, which has no launcher. */
export function ownCommand(denoFlags: string[] = []): string[] {
  return launcher ?? [OWN_DENO, "run", "-A", ...denoFlags, join(ROOT, "cli.ts")];
}

/**
 * The paths that `ownCommand` and the helpers need in order to start in a sandbox. A checkout is not listed whole,
 * because it may contain a project.
 */
export function ownPaths(): string[] {
  return [
    OWN_DENO,
    SUPERVISOR_FOLDER,
    ...launcher ? [ROOT, ...launcher] : [join(ROOT, "cli.ts"), join(ROOT, "src"), SDK_FOLDER],
  ];
}

/**
 * Has the launcher unpack Touba's files again if a cache cleaner deleted any while Touba was running. Returns
 * `undefined` when they are all there, so that the usual case does not wait.
 */
export function restoreOwnFiles(): Promise<void> | undefined {
  if (launcher === undefined || (restoring === undefined && isWhole())) return undefined;
  return restoring ??= unpackAgain(launcher).finally(() => restoring = undefined);
}

function isWhole(): boolean {
  if (listedFiles === undefined && !exists(join(ROOT, LISTING))) return false;
  // Most files are chunks of Touba's own bundle, which no handler's process loads.
  listedFiles ??= (JSON.parse(Deno.readTextFileSync(join(ROOT, LISTING))) as string[])
    .filter((file) => !file.startsWith("src/platform/bundle/"));
  return listedFiles.every((file) => exists(`${ROOT}/${file}`));
}

async function unpackAgain([program, ...args]: string[]): Promise<void> {
  const signal = AbortSignal.timeout(RESTORE_TIMEOUT_MS);
  const command = new Deno.Command(program!, { args: [...args, "version"], stdin: "null", signal });
  await Promise.try(() => command.output()).catch(() => {});
  if (isWhole()) return;
  throw new ToubaError("ToolHandlerProcessError", `Touba's own files in ${ROOT} were deleted, and cannot be put back`, {
    help: "start Touba again, and keep cleaners out of its cache",
    facts: { machine_fault: "ENOENT" },
  });
}

/** The command that starts a supervisor. */
export function supervisorCommand(): { command: string; args: string[] } {
  const args = ["run", ...handlerFlags(), "--unstable-worker-options", join(SUPERVISOR_FOLDER, "main.ts")];
  return { command: OWN_DENO, args };
}

/** The flags under which Deno loads a handler, and its test: with the SDK, and with no download or configuration. */
export function handlerFlags(): string[] {
  const imports = Object.fromEntries([
    ...Object.entries(SDK_EXPORTS).map((
      [name, file],
    ) => [`@touba/sdk${name.slice(1)}`, fileUrl(join(SDK_FOLDER, file))]),
    ...["node:os", "os"].map((name) => [name, fileUrl(join(SUPERVISOR_FOLDER, "fixed_os.ts"))]),
  ]);
  return [
    "--quiet",
    "--no-config",
    "--no-lock",
    "--no-prompt",
    "--no-remote",
    "--node-modules-dir=manual",
    `--import-map=data:application/json,${encodeURIComponent(JSON.stringify({ imports }))}`,
    ...["read", "write", "net", "env", "run"].map((permission) => `--allow-${permission}`),
  ];
}

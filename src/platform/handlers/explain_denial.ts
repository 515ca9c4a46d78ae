/**
 * In the OS sandbox, what is out of scope just looks missing, read-only or unreachable. This works out what to grant.
 */

import { dirname, isAbsolute, relative, resolve } from "node:path";
import { effectivePermissions, type SandboxScope, SCOPES } from "../../core/authority/grants/permissions.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { exists, infoOf, isWithin, lineage, realPath } from "../files/paths.ts";
import { manifestFolder, workingFolder } from "../sandbox/handler_entry.ts";
import { type Bound, checkSandbox } from "../sandbox/plan_sandbox.ts";
import { runtimePaths } from "../sandbox/runtime_paths.ts";
import { programOf } from "../sandbox/start_error.ts";

export interface Denial {
  cause: string;
  help: string;
}

const NOT_WRITABLE = /EROFS|read-only file system/i;
const NOT_THERE =
  /ENOENT|EACCES|no such file|nonexistent|not found|permission denied|cannot find module|can't (open|cd)|does not exist|not a git repo/i;
const WRITES = /\b(mkdir|rename|unlink|writefile|touch|create|write)\b/i;
const NO_NETWORK =
  /ENETUNREACH|EAI_AGAIN|\bENOTFOUND|ECONNREFUSED|network is unreachable|connection refused|name resolution|name or service not known|not resolve host|UnknownHost|fetch failed|(couldn't|could not|failed to) connect/i;

/** SQLite does not say which file. */
const NO_DATABASE = /unable to open database|SQLITE_CANTOPEN/i;

/** A path in quotes, one that starts at the root, or a word that a shell's tools put between colons. */
const PATH = /(?<!\w)'([^']+)'|"([^"]+)"|(?<![\w.:/])(\/[^\s:'",)]+)|([^\s:'"]+)(?=: )|(?<=can't cd to )(\S+)/g;

const MAX_LINES = 40;
const MAX_LINE_LENGTH = 1000;
const MAX_PATHS_PER_LINE = 8;

/** Guesses from a failed process's output what the sandbox denied it. It names a path only if that path exists. */
export function findDenial(bound: Bound, said: string): Denial | undefined {
  const { layers, network_hosts } = effectivePermissions(bound.tool, bound.binding);
  if (!layers.includes("os")) return undefined;
  const lines = said.split("\n").slice(-MAX_LINES).map((line) => line.slice(0, MAX_LINE_LENGTH)).reverse();
  const hasNoNetwork = network_hosts.length === 0 && bound.binding.sandbox.other_hosts !== "ask";
  if (hasNoNetwork && lines.some((line) => NO_NETWORK.test(line))) {
    return { cause: "its sandbox has no network", help: adviceFor(bound, "network_hosts", "the host") };
  }
  for (const line of lines.filter((line) => NOT_WRITABLE.test(line) || NOT_THERE.test(line))) {
    for (const scope of scopesBehind(line)) {
      for (const match of [...line.matchAll(PATH)].slice(0, MAX_PATHS_PER_LINE)) {
        // Any word could name a new file, so one that is not in quotes must look like a path.
        const written = match.slice(1).join("");
        const denial = pathDenial(bound, scope, written, /[./'"]/.test(match[0]));
        if (denial) return denial;
      }
    }
  }
  if (!lines.some((line) => NO_DATABASE.test(line))) return undefined;
  return { cause: "its sandbox may hide that database", help: adviceFor(bound, "write_paths", "the database's file") };
}

/** The lists whose missing entry could have caused this error, the likeliest first. */
function scopesBehind(line: string): SandboxScope[] {
  const words = line.replace(PATH, "");
  if (NOT_WRITABLE.test(line) || WRITES.test(words)) return ["write_paths"];
  if (/module/i.test(words)) return ["code_paths"];
  // Landlock refuses a write as it refuses to list a folder.
  return /EACCES|permission denied/i.test(line) ? ["read_paths", "write_paths"] : ["read_paths"];
}

/** Returns a denial only if the path exists, is outside the process's scopes, and could be granted by a list. */
export function pathDenial(
  bound: Bound,
  scope: SandboxScope,
  written: string,
  mayBeNew = /[./]/.test(written),
): Denial | undefined {
  try {
    const { manifest, binding } = bound;
    const { scopes, protections } = checkSandbox(bound);
    const wanted = resolve(workingFolder(manifest, binding), written);
    // To connect to a socket is to write it.
    if (infoOf(wanted)?.isSocket) scope = "write_paths";
    // Creating a file in a hidden folder fails with the same error as reading one.
    if (scope === "read_paths" && scopes.write_paths.length > 0 && !exists(wanted) && exists(dirname(wanted))) {
      scope = "write_paths";
    }
    const isWrite = scope === "write_paths";
    // For a new file, its folder is what must be granted.
    const candidates = isWrite && mayBeNew ? lineage(wanted) : [wanted];
    const path = candidates.find(exists);
    if (path === undefined || dirname(path) === path || protections.againstReading(path, true)) return undefined;
    const open = [
      ...isWrite ? [] : [...scopes.code_paths, ...scopes.read_paths],
      ...[...scopes.write_paths, ...runtimePaths(programOf(manifest, binding) ?? "/")],
    ];
    if (open.some((each) => isWithin(realPath(each), realPath(path)))) return undefined;
    if (isWrite && protections.againstWriting(path, true)) return undefined;
    const near = relative(manifestFolder(manifest), path);
    const shown = JSON.stringify(near.startsWith("..") || isAbsolute(near) ? path : near || ".");
    if (bound.secrets.current(bound.identity).guard.find(shown) !== undefined) return undefined;
    return {
      cause: `its sandbox does not let it ${isWrite ? "write" : "read"} ${shown}`,
      help: adviceFor(bound, scope, shown),
    };
  } catch (thrown) {
    // The binding or the secrets no longer pass their checks, which the next call reports.
    if (thrown instanceof ToubaError) return undefined;
    throw thrown;
  }
}

/** Advice on how to grant access to `what`. */
export function adviceFor({ tool, binding }: Bound, scope: SandboxScope, what: string): string {
  const listing = `add ${what} to sandbox.${scope}`;
  if (effectivePermissions(tool, binding).opened.includes(scope)) return `if it should, ${listing}`;
  const where = binding.handler.kind === "mcp" ? "its grants" : "the tool's requires and the binding's grants";
  return `if it should, add ${SCOPES[scope].openedBy[0]} to ${where}, and ${listing}`;
}

export function withDenial(error: ToubaError, denial: Denial | undefined): ToubaError {
  if (!denial) return error;
  const { code, message, place, facts } = error;
  return new ToubaError(code, `${message} (${denial.cause})`, { help: denial.help, place, facts });
}

/** Adds a denial to an error that a handler or a server reported, which has no hint of its own. */
export function describeDenial({ cause, help }: Denial): string {
  return `Touba: ${cause}; ${help}`;
}

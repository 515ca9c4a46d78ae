import type { Diagnostic } from "../core/errors/diagnostic.ts";
import { ToubaError } from "../core/errors/touba_error.ts";
import { fileError } from "../platform/files/file_error.ts";
import type { HandlerDiagnostic } from "../platform/handlers/process_handlers.ts";
import type { ResolvedPlan } from "../platform/project/run_plan.ts";

const MAX_EVENTS = 128;
const MAX_BYTES = 64 * 1024;

/** Only these fields are written, even if diagnostics gain others later. */
const FIELDS = ["run_id", "call_id", "tool_ref", "reason", "error_class", "handler_arg_index", "line", "column"];

export interface HandlerDiagnostics {
  /** Never throws: a run does not fail because its diagnostics do. */
  record(diagnostic: HandlerDiagnostic): void;
  /** Returns a warning if any diagnostic was left out. */
  close(): Diagnostic[];
}

/** Opens the private file where a development run notes where its handlers failed. */
export function openHandlerDiagnostics(
  file: string,
  plan: ResolvedPlan | undefined,
  requireLock: boolean,
): HandlerDiagnostics {
  const why = whyRefused(plan, requireLock);
  if (why !== undefined) {
    throw new ToubaError("HandlerDiagnosticsRefused", `--handler-diagnostics is refused ${why}`, {
      help: "it serves development on Linux and macOS: touba run --project . --profile dev --handler-diagnostics FILE",
    });
  }
  const output = createPrivate(file);
  let [events, bytes] = [0, 0];
  let shortfall: string | undefined;
  return {
    record(diagnostic): void {
      const line = new TextEncoder().encode(`${JSON.stringify(diagnostic, FIELDS)}\n`);
      if (diagnostic.incomplete) shortfall = "a handler's report was malformed, or longer than 4 KiB";
      if (events >= MAX_EVENTS) shortfall = `it is limited to ${MAX_EVENTS} events`;
      else if (bytes + line.length > MAX_BYTES) shortfall = `it is limited to ${MAX_BYTES / 1024} KiB`;
      else if (!writeWhole(output, line)) shortfall = "it could not be written";
      else [events, bytes] = [events + 1, bytes + line.length];
    },
    close(): Diagnostic[] {
      output.close();
      if (shortfall === undefined) return [];
      return [{
        severity: "warning",
        code: "HandlerDiagnosticsIncomplete",
        message: `${file} is incomplete: ${shortfall}`,
        help: "fix the faults that it lists, or reproduce the others in the handler's test",
      }];
    },
  };
}

function whyRefused(plan: ResolvedPlan | undefined, requireLock: boolean): string | undefined {
  if (Deno.build.os === "windows") return "on Windows, where its file cannot be made private";
  if (plan === undefined) return "without a run plan, from --project or --run-plan";
  if (plan.profile !== "dev") return `under the profile ${plan.profile}`;
  if (requireLock || plan.requireLock) return "when a supply-chain lock is required";
  return plan.hardened ? "under a hardened profile" : undefined;
}

/** `createNew` also refuses a symbolic link, even one that points nowhere. */
function createPrivate(file: string): Deno.FsFile {
  try {
    return Deno.openSync(file, { write: true, createNew: true, mode: 0o600 });
  } catch (thrown) {
    throw fileError(thrown, "write", file);
  }
}

function writeWhole(output: Deno.FsFile, line: Uint8Array): boolean {
  try {
    return output.writeSync(line) === line.length;
  } catch {
    return false;
  }
}

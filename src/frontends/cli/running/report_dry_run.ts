import type { Ref } from "../../../core/air/model.ts";
import type { Diagnostic } from "../../../core/errors/diagnostic.ts";
import { printable } from "../../../core/errors/printable.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { type HostOptions, openHost } from "../../../host/open_host.ts";
import { type Budgets, chooseEntry, hardeningFaults } from "../../../host/run_spec.ts";
import { type DryRun, dryRun } from "../../../core/runtime/dry_run.ts";
import { print, report, table } from "../terminal.ts";

interface Request extends Budgets {
  entry: string | undefined;
  initiator?: string;
  asJson: boolean;
}

interface Findings {
  /** `null` when a file could not be opened, or no entry could be chosen. */
  entry_ref: Ref | null;
  tools: DryRun["tools"];
  errors: Diagnostic[];
  /** Absent when there are none. */
  warnings?: Diagnostic[];
}

export async function reportDryRun(options: HostOptions, request: Request): Promise<number> {
  const findings = await examine(options, request);
  const { entry_ref, tools, errors, warnings = [] } = findings;
  report([...errors, ...warnings]);
  if (request.asJson) {
    print(printable(JSON.stringify({ schema_version: "touba-dry-run-v1", ...findings }, null, 2)));
  } else if (entry_ref !== null) {
    print(`${entry_ref} can reach ${tools.length} ${tools.length === 1 ? "tool" : "tools"}; nothing was started`);
    if (tools.length > 0) print(table(tools.map(describeTool), "  "));
  }
  return errors.length > 0 ? 1 : 0;
}

async function examine(options: HostOptions, request: Request): Promise<Findings> {
  const errors: Diagnostic[] = [];
  try {
    const host = await openHost({ ...options, onLockFault: (error) => errors.push(...error.diagnostics) });
    await host.close();
    const entry = chooseEntry(host, request.entry);
    const start = { hasInitiator: request.initiator !== undefined, hasJournal: host.state !== undefined };
    const { tools, faults, warnings } = dryRun(host, entry, start);
    errors.push(...hardeningFaults(host, request.limits).flatMap((error) => error.diagnostics), ...faults);
    return { entry_ref: entry.ref, tools, errors, ...warnings.length > 0 && { warnings } };
  } catch (thrown) {
    if (!(thrown instanceof ToubaError) || thrown.code === "InvalidCommandLine") throw thrown;
    return { entry_ref: null, tools: [], errors: [...errors, ...thrown.diagnostics] };
  }
}

function describeTool({ tool_ref, allowed, fences }: DryRun["tools"][number]): string[] {
  const sandbox = fences === null ? "" : fences.length > 0 ? `sandbox: ${fences.join(", ")}` : "no sandbox";
  return [allowed ? "allowed" : "refused", tool_ref, sandbox];
}

import type { RunLimits } from "../../air/model.ts";
import type { Diagnostic } from "../../errors/diagnostic.ts";
import { printable } from "../../errors/printable.ts";
import { type HostOptions, openHost } from "../../host/open_host.ts";
import { chooseEntry, hardeningFaults } from "../../host/run_spec.ts";
import { type DryRun, dryRun } from "../../runtime/dry_run.ts";
import { print, report, table } from "../terminal.ts";

interface Request {
  entry: string | undefined;
  limits: RunLimits;
  asJson: boolean;
}

export async function reportDryRun(options: HostOptions, request: Request): Promise<number> {
  const faults: Diagnostic[] = [];
  const host = await openHost({ ...options, onLockFault: (error) => faults.push(...error.diagnostics) });
  await host.close();
  const entry = chooseEntry(host, request.entry);
  const { tools, faults: refusals } = dryRun(host, entry);
  faults.push(...hardeningFaults(host, request.limits).flatMap((error) => error.diagnostics), ...refusals);

  report(faults);
  if (request.asJson) {
    const summary = { schema_version: "touba-dry-run-v1", entry_ref: entry.ref, tools, errors: faults };
    print(printable(JSON.stringify(summary, null, 2)));
  } else {
    print(`${entry.ref} can reach ${tools.length} ${tools.length === 1 ? "tool" : "tools"}; nothing was started`);
    if (tools.length > 0) print(table(tools.map(describeTool), "  "));
  }
  return faults.length > 0 ? 1 : 0;
}

function describeTool({ tool_ref, allowed, fences }: DryRun["tools"][number]): string[] {
  const fenced = fences === null ? "" : fences.length > 0 ? `fences: ${fences.join(", ")}` : "no fence (unfenced)";
  return [allowed ? "allowed" : "refused", tool_ref, fenced];
}

import type { Callable } from "../../../core/air/model.ts";
import type { Diagnostic } from "../../../core/errors/diagnostic.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import { dryRun } from "../../../core/runtime/dry_run.ts";
import { selectExposed } from "../../../core/runtime/entry.ts";
import type { Host } from "../../../core/runtime/ports/host.ts";
import { brokenRuns } from "../../../host/broken_runs.ts";
import type { HostOptions } from "../../../host/open_host.ts";
import { RunService } from "../../../host/run_service.ts";
import { isFile } from "../../../platform/files/paths.ts";
import { Catalogue } from "../../mcp/serve/catalogue.ts";
import { entriesOf } from "../../server/serve.ts";
import { oversizedWebhooks } from "../../server/triggers/oversized_webhooks.ts";
import { print, report } from "../terminal.ts";

const MAX_RUNS_SHOWN = 20;

/** `touba serve --dry-run`: reports what this deployment would refuse and which runs it would break. */
export async function reportDeployment(
  options: HostOptions,
  { expose, server: servers }: Record<"expose" | "server", string[]>,
  maxBodyBytes: number,
): Promise<number> {
  const service = await RunService.open(options);
  try {
    const { host } = service;
    // The file is otherwise read only for a run that has a caller.
    void host.identities?.document;
    const exposed = [...new Set(expose.map((name) => selectExposed(host.program, name)))];
    const entries = entriesOf(host, exposed);
    // As at a real start, this throws for an unknown server, and for two tools of one name.
    const catalogue = host.bound?.manifest.value.servers.size || servers.length > 0
      ? new Catalogue(host, exposed, servers)
      : undefined;
    const faults = faultsOf(host, entries);
    report([...faults, ...catalogue?.warnings ?? [], ...oversizedWebhooks(host, maxBodyBytes)]);
    const hasJournal = host.state !== undefined && isFile(host.state);
    if (hasJournal) await service.openWithoutMigrating();
    const broken = hasJournal ? brokenRuns(service, entries.map(({ ref }) => ref), servers) : [];
    for (const { runIds, faults } of broken) {
      const more = runIds.length > MAX_RUNS_SHOWN ? [`and ${runIds.length - MAX_RUNS_SHOWN} more`] : [];
      const reasons = faults.map(({ code, message, help }) => printableLine(`because ${code}: ${message} (${help})`));
      print(["this deployment would break:", ...runIds.slice(0, MAX_RUNS_SHOWN), ...more, ...reasons].join("\n  "));
    }
    if (broken.length === 0) print("this deployment breaks no unfinished run; nothing was started");
    return faults.length + broken.length > 0 ? 1 : 0;
  } finally {
    await service.close();
  }
}

/** What would refuse a new run of these entries, each fault once. */
export function faultsOf(host: Host, entries: Callable[]): Diagnostic[] {
  const faults = entries.flatMap((entry) => dryRun(host, entry).faults);
  return [...new Map(faults.map((fault) => [fault.message, fault])).values()];
}

import { setTimeout as sleep } from "node:timers/promises";
import { periodMs } from "../core/authority/rules/rate_limit.ts";
import { asToubaError } from "../core/errors/as_touba_error.ts";
import { prune, pruneEvents, type Pruning } from "../platform/journal/prune.ts";
import type { Log } from "./log.ts";
import type { RunService } from "./run_service.ts";

/** How often the manifest's `retention` is read. A process that exits sooner than this deletes nothing. */
const LOOK_MS = 2000;
const MAX_INTERVAL_MS = 3_600_000;

/** Applies the manifest's `retention` as it stands, soon and then every hour, until `signal` aborts. Never rejects. */
export async function keepRetention(service: RunService, log: Log, signal: AbortSignal): Promise<void> {
  let appliedAt = -Infinity;
  while (await sleep(LOOK_MS, true, { signal }).catch(() => false)) {
    const { values, events } = service.host.bound?.manifest.value.retention ?? {};
    const periods = [values, events].flatMap((period) => period === undefined ? [] : periodMs(period));
    if (periods.length === 0 || performance.now() - appliedAt < Math.min(MAX_INTERVAL_MS, ...periods)) continue;
    appliedAt = performance.now();
    const { store, setup, scope } = service;
    const olderThan = (period: string): Omit<Pruning, "unfinished"> => (
      { before: new Date(Date.now() - periodMs(period)), only: { setup, service: scope } }
    );
    try {
      if (values) await prune(store, { ...olderThan(values), unfinished: false });
      if (events) await pruneEvents(store, olderThan(events));
    } catch (thrown) {
      // The journal closes when the process ends, and the next process finishes the pruning.
      if (!signal.aborted) log(asToubaError(thrown), "retention");
    }
  }
}

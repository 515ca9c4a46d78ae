import { asToubaError } from "../../core/errors/as_touba_error.ts";
import { isMachineFault } from "../../core/errors/machine_fault.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import type { RunScope } from "../../platform/journal/run_rows.ts";
import {
  clearStuck,
  dueRuns,
  needingAttention,
  noLongerWaiting,
  onOtherPrograms,
  type UnfinishedRun,
} from "../../platform/journal/unfinished_runs.ts";
import type { Log } from "../log.ts";
import { keepRetention } from "../retention.ts";
import type { RunService } from "../run_service.ts";
import type { Scheduler } from "./scheduler.ts";

/** How soon after its deadline a waiting run is woken. A poll that finds nothing due costs one index look-up. */
const PERIOD_MS = 250;
/** How often a server looks for the runs of a process that has died. */
const ADOPTION_PERIOD_MS = 5000;
const MAX_WAKES_PER_TICK = 250;

/** Another process, or a request, got there first. */
const LOST_RACES = ["RunInProgress", "RunAlreadyFinished", "RunNotFound"];

/**
 * Continues the runs that no request will: those whose owner crashed, those whose wait or approval has timed out, and
 * those of this process's clients for which another process has recorded an answer.
 */
export class Sweeper {
  /** The runs of a newer deployment, which are left to its servers. */
  readonly #newer = new Set<string>();
  readonly #logged = new Set<string>();
  #adoptedAt: number | undefined;
  #lastFault: string | undefined;

  constructor(private readonly runs: Scheduler, private readonly service: RunService, private readonly log: Log) {}

  /** Goes on until the scheduler drains, and never rejects. */
  async run(): Promise<void> {
    const { records, draining } = this.runs;
    void keepRetention(this.service, this.log, draining);
    for await (const _ of records.changes(draining, PERIOD_MS)) {
      try {
        await this.#wakeAttended();
        if (records.scope) await this.#sweep(records.scope);
        this.#lastFault = undefined;
      } catch (thrown) {
        const error = asToubaError(thrown);
        if (error.message !== this.#lastFault && !draining.aborted) this.log(error, "sweeper");
        this.#lastFault = error.message;
      }
    }
  }

  async #sweep(scope: RunScope): Promise<void> {
    if (performance.now() - (this.#adoptedAt ?? -Infinity) > ADOPTION_PERIOD_MS) {
      await this.#adoptOrphans(scope);
      if (this.#adoptedAt === undefined) await this.#reviewOlderPrograms(scope);
      this.#adoptedAt = performance.now();
    }
    await this.#wakeDue(scope);
  }

  async #wakeAttended(): Promise<void> {
    const { runs, service: { store } } = this;
    if (runs.attendants.size === 0) return;
    await Promise.all(
      noLongerWaiting(store.database, [...runs.attendants.keys()]).map(({ run_id, is_due }) =>
        is_due ? this.#move(run_id, () => runs.resume(run_id)) : runs.attendants.delete(run_id)
      ),
    );
  }

  /**
   * Tells the operator at start-up which runs the new deployment has stranded, rather than when someone approves one.
   */
  async #reviewOlderPrograms(scope: RunScope): Promise<void> {
    const { service } = this;
    const { database } = service.store;
    await database.transaction("process", () => clearStuck(database, scope));
    const older = onOtherPrograms(database, scope, service.host.airDigest);
    await Promise.all(older.map((run) => this.#move(run.run_id, () => service.programFor(run))));
    const resumable = older.filter(({ run_id }) => !this.#logged.has(run_id));
    for (const alike of Map.groupBy(resumable, (run) => `${run.air_digest} ${run.entry_ref}`).values()) {
      this.#warnOfUnboundTools(alike);
    }
  }

  /** Such runs still go on, since they may be past the call or never reach it. */
  #warnOfUnboundTools([run, ...others]: UnfinishedRun[]): void {
    const { program, bound } = this.service.programFor(run!);
    const tools = program.toolsReachableFrom(program.callable(run!.entry_ref));
    for (const { ref } of tools.filter(({ ref }) => !bound?.manifest.value.bindings.has(ref))) {
      const message = `an older program can call ${ref}, which today's manifest does not bind`;
      const help = "bind it again until these runs have ended; one that has failed for it can then be retried";
      const warning = new ToubaError("ToolBindingMissing", message, { help });
      this.log(warning, `run ${run!.run_id}${others.length > 0 ? ` and ${others.length} more` : ""}`);
    }
  }

  async #adoptOrphans(scope: RunScope): Promise<void> {
    const { runs, service: { store } } = this;
    await Promise.all(
      needingAttention(store.database, scope, store.ownerId).map(({ run_id, is_cancelled }) =>
        this.#move(run_id, async () => {
          const isOrphan = store.summary(run_id).status === "interrupted";
          if (is_cancelled && (isOrphan || runs.queue.stateOf(run_id) === "queued")) await runs.cancel(run_id);
          else if (isOrphan) await runs.resume(run_id);
        })
      ),
    );
  }

  /**
   * Resuming is enough, since the replay notices that the time has come. Only as many as fit in the queue are woken.
   */
  async #wakeDue(scope: RunScope): Promise<void> {
    const { runs } = this;
    const limit = Math.min(runs.queue.room, MAX_WAKES_PER_TICK) + this.#newer.size;
    const due = dueRuns(this.service.store.database, scope, limit);
    await Promise.all(due.map((runId) => this.#move(runId, () => runs.resume(runId))));
  }

  async #move(runId: string, move: () => unknown): Promise<void> {
    if (this.#newer.has(runId)) return;
    try {
      await move();
    } catch (thrown) {
      const error = asToubaError(thrown);
      if (isMachineFault(error) || error.code === "ServerDraining") throw error;
      if (!LOST_RACES.includes(error.code)) await this.#giveUp(runId, error);
    }
  }

  async #giveUp(runId: string, error: ToubaError): Promise<void> {
    const { store } = this.service;
    if (error.facts.is_newer) this.#newer.add(runId);
    else await store.database.transaction("process", () => store.markStuck(runId, error.diagnostics[0]!));
    if (!this.#logged.has(runId)) this.log(error, `run ${runId}`);
    this.#logged.add(runId);
  }
}

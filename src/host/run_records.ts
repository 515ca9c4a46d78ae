import { ToubaError } from "../core/errors/touba_error.ts";
import type { Actor, AuditEvent } from "../core/runtime/audit_events.ts";
import type { RunReport } from "../core/runtime/result.ts";
import { timestamp } from "../core/runtime/time.ts";
import type { TraceEvent } from "../core/runtime/trace.ts";
import type { EventFilter, LoggedEvent, Tally } from "../platform/journal/audit_log.ts";
import { digestOf } from "../platform/journal/digest_of.ts";
import { effectsOf, type KnownEffect } from "../platform/journal/effects.ts";
import { Marks } from "../platform/journal/marks.ts";
import { NoticeCursor } from "../platform/journal/notice_cursor.ts";
import { type OpenQuestion, openQuestions } from "../platform/journal/open_questions.ts";
import { prune, type Pruned } from "../platform/journal/prune.ts";
import type { RunFilter } from "../platform/journal/run_filter.ts";
import type { RunScope, RunSummary, StoredRun } from "../platform/journal/run_rows.ts";
import { RunStore } from "../platform/journal/run_store.ts";
import { type Action, actionsOf, callsOf, type CallValues, shownText } from "../platform/journal/run_values.ts";
import { dueRuns } from "../platform/journal/unfinished_runs.ts";
import { cancelRun } from "./cancel_run.ts";

export type { EventFilter, LoggedEvent, Tally } from "../platform/journal/audit_log.ts";
export type { Notice } from "../platform/journal/notice_cursor.ts";
export type { OpenQuestion } from "../platform/journal/open_questions.ts";
export type { RunSummary, StoredRun } from "../platform/journal/run_rows.ts";
export type { RunFilter } from "../platform/journal/run_filter.ts";
export type { Action, CallValues } from "../platform/journal/run_values.ts";

type QuestionPage = Omit<Parameters<typeof openQuestions>[1], "scope">;

/**
 * Front ends read the journal through this. On a server it shows only the runs in `scope`, and elsewhere all of them.
 */
export class RunRecords {
  readonly marks: Marks;

  /** Only code in `host` should use `store`. */
  constructor(readonly store: RunStore, public scope?: RunScope) {
    this.marks = new Marks(store.database);
  }

  /** Creates the journal if there is none. */
  static open(path: string): RunRecords {
    return new RunRecords(new RunStore(path));
  }

  get path(): string {
    return this.store.database.path;
  }

  /** Throws `RunNotFound`, also for a run that is out of scope. */
  summary(runId: string): RunSummary {
    const { scope, store } = this;
    if (!scope) return store.summary(runId);
    const run = store.has(runId) ? store.summary(runId) : undefined;
    if (run?.service === scope.service && !scope.excluded?.includes(run.entry_ref)) return run;
    throw new ToubaError("RunNotFound", "this server has no run of that id", { help: "GET /runs lists its runs" });
  }

  get(runId: string): StoredRun {
    if (this.scope) this.summary(runId);
    return this.store.get(runId);
  }

  /** Newest first. */
  list(filter: Omit<RunFilter, "scope">): RunSummary[] {
    return this.store.list({ ...filter, scope: this.scope });
  }

  report(run: StoredRun): RunReport {
    return this.store.report(run);
  }

  calls(run: StoredRun, events?: TraceEvent[]): CallValues[] {
    return callsOf(this.store, run, events);
  }

  actions(run: RunSummary): Action[] {
    return actionsOf(this.store, run);
  }

  effects(run: RunSummary): KnownEffect[] {
    return effectsOf(this.store, run);
  }

  /** A page of a run's trace, starting at the index `from`. It is empty only at the end. */
  traceFrom(run: RunSummary, from: number): TraceEvent[] {
    return this.store.eventsFrom(run, from);
  }

  shownText(run: RunSummary, event: TraceEvent): string | undefined {
    return shownText(this.store, run, event);
  }

  /** Whether a live process serves the run's client. `undefined` for a run that any process may execute. */
  isServedNow({ served_by }: StoredRun): boolean | undefined {
    return served_by === null ? undefined : this.store.isAlive(served_by);
  }

  /** The waiting runs that are due and belong to no server. */
  dueOutsideServers(): string[] {
    return dueRuns(this.store.database, undefined, Number.MAX_SAFE_INTEGER);
  }

  /** What runs wait for, oldest first. */
  questions(page: QuestionPage): OpenQuestion[] {
    return openQuestions(this.store.database, { ...page, scope: this.scope });
  }

  /** The position up to which the receiver at this address has been sent notices. */
  noticeCursor(address: string): NoticeCursor {
    return new NoticeCursor(this.store.database, digestOf(this.scope?.service, address), this.scope);
  }

  /** The audit's events, oldest first. */
  events(filter: EventFilter): LoggedEvent[] {
    return this.store.audit.events({ service: this.scope?.service, ...filter });
  }

  /** Adds an event that belongs to no run. */
  async addEvent(event: Omit<AuditEvent, "time">): Promise<void> {
    const { database, audit } = this.store;
    await database.transaction(
      "process",
      () => audit.add({ time: timestamp(), ...event }, { service: this.scope?.service }),
    );
  }

  /** Counts the events whose id is above `after`, and returns the last id. With no `after`, it counts nothing. */
  tally(after: number | undefined, bucketsMs: number[]): { tallies: Tally[]; last: number } {
    const { audit } = this.store;
    const last = audit.lastId;
    const filter = { service: this.scope?.service, after, before: last + 1 };
    return { tallies: after === undefined ? [] : audit.tally(filter, bucketsMs), last };
  }

  /** The last refusal of each tool that no longer matches its pin. */
  driftedTools(): LoggedEvent[] {
    return this.store.audit.drifted(this.scope?.service);
  }

  /** The widening policy changes that running processes are holding back, without duplicates. */
  heldChanges(): LoggedEvent[] {
    const held = this.store.audit.heldChanges().filter(({ process }) => this.store.isAlive(process!));
    return [...new Map(held.map((event) => [event.digest, event])).values()];
  }

  /** Lets every process that holds this change back apply it. */
  async acceptChange(digest: string, actor: Actor): Promise<void> {
    const { database, audit } = this.store;
    const held = this.heldChanges().find((event) => event.digest === digest);
    if (!held) {
      throw new ToubaError("InvalidRequest", "that change no longer waits", { help: "see what the file says now" });
    }
    const { subject, changes } = held;
    await database.transaction("machine", () => {
      audit.add({ time: timestamp(), kind: "policy_accepted", subject, digest, changes, ...actor });
    });
  }

  /** Whether the journal has the run. A quick read stores none, and old runs are pruned. */
  has(runId: string): boolean {
    return this.store.has(runId);
  }

  /** Yields at once, then each time that any process has written to the journal, and at least every `periodMs`. */
  changes(signal: AbortSignal, periodMs?: number): AsyncGenerator<void> {
    return this.store.database.changes.each(signal, periodMs);
  }

  /** Cancels a run for good, and resolves once it has ended. Nothing is replayed, so this needs no program. */
  cancel(runId: string, actor: Actor): Promise<void> {
    return cancelRun(this.store, runId, actor);
  }

  prune(options: Parameters<typeof prune>[1]): Promise<Pruned> {
    return prune(this.store, options);
  }

  close(): Promise<void> {
    return this.store.close();
  }
}

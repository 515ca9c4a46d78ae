import type { Diagnostic } from "../../core/errors/diagnostic.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { type Phase, phaseOf } from "../../core/runtime/phase.ts";
import { questionsOf, wakeAt } from "../../core/runtime/questions.ts";
import { blankResult, type RunReport, type RunResult } from "../../core/runtime/result.ts";
import type { TraceEvent } from "../../core/runtime/trace.ts";
import { checksum } from "./checksum.ts";
import { Database } from "./database.ts";
import { journalError } from "./journal_error.ts";
import { setOpenQuestions } from "./open_questions.ts";
import { isAlive, Owner } from "./owner.ts";
import {
  allOf,
  type Condition,
  IN_NO_SCOPE,
  inScope,
  type NewRun,
  type RunSummary,
  type Scope,
  type StoredRun,
} from "./run_rows.ts";
import { recoverSpools, Spool } from "./spool.ts";
import { Ticker } from "./ticker.ts";

export type { NewRun, RunSummary, StoredRun };

export interface RunFilter {
  phase?: Phase;
  status?: RunResult["status"];
  /** A whole ref, or a name. */
  entry?: string;
  initiator?: string;
  /** Started at or after, and before: instants as `toISOString` writes them. */
  since?: string;
  until?: string;
  scope?: Scope;
  /** From below this `id`. */
  before?: number;
  limit: number;
}

/** What someone did to a run from outside. */
export type ActionKind = "decision" | "answer" | "resolution" | "cancellation" | "retry";

interface SummaryRow extends Omit<RunSummary, "wake_at" | "stuck"> {
  owner: string | null;
  wake_at: number | null;
  stuck: string | null;
}

interface RunRow extends SummaryRow, Pick<StoredRun, "elapsed_ms" | "served_by"> {
  setup: string;
  spec: string;
  ending: string | null;
  setup_sum: number | null;
  spec_sum: number | null;
  ending_sum: number | null;
  is_approved: number;
  is_cancelled: number;
}

const PROGRESS_INTERVAL_MS = 250;

const SUMMARY =
  "id, run_id, entry_ref, air_digest, initiator, status, reason, phase, owner, created_at, updated_at, wake_at, stuck";

/**
 * The runs of one journal file. Only a run's owner executes it, and `create` and `claim` are the ways to become that.
 * Whatever writes is for the work of a `Database.transaction`.
 */
export class RunStore {
  readonly database: Database;
  /** At each tick a running run saves its new events and the time it has spent. Its steps are saved sooner. */
  readonly progress = new Ticker(PROGRESS_INTERVAL_MS);
  readonly spool = new Spool(this);
  #owner: Owner | undefined;

  constructor(path: string) {
    this.database = new Database(path);
    recoverSpools(this);
  }

  /** This process, as the journal names it. */
  get ownerId(): string {
    try {
      return (this.#owner ??= new Owner(this.database.path)).id;
    } catch (thrown) {
      throw journalError(this.database.path, thrown);
    }
  }

  isAlive(ownerId: string): boolean {
    return ownerId === this.#owner?.id || isAlive(this.database.path, ownerId);
  }

  get(runId: string): StoredRun {
    const { database } = this;
    const row = this.#row<RunRow>("*", runId);
    return {
      ...this.#summarize(row),
      setup: database.parse("a run's list of files", row.setup, row.setup_sum),
      spec: database.parse("a run's request", row.spec, row.spec_sum),
      ending: row.ending === null ? null : database.parse("a run's result", row.ending, row.ending_sum),
      elapsed_ms: row.elapsed_ms,
      is_approved: row.is_approved === 1,
      is_cancelled: row.is_cancelled === 1,
      served_by: row.served_by,
    };
  }

  summary(runId: string): RunSummary {
    return this.#summarize(this.#row(SUMMARY, runId));
  }

  /** Newest first. */
  list({ phase, status, entry, initiator, since, until, scope, before, limit }: RunFilter): RunSummary[] {
    const [where, ...values] = allOf(
      phase !== undefined && this.#inPhase(phase),
      status !== undefined && ["status = ?", status],
      entry !== undefined && ["entry_ref = ? OR substr(entry_ref, ?) = ?", entry, -entry.length - 1, `/${entry}`],
      initiator !== undefined && ["initiator = ?", initiator],
      since !== undefined && ["created_at >= ?", since],
      until !== undefined && ["created_at < ?", until],
      before !== undefined && ["id < ?", before],
      scope && inScope(scope),
    );
    const sql = `SELECT ${SUMMARY} FROM runs WHERE ${where} ORDER BY id DESC LIMIT ?`;
    return this.database.all<SummaryRow>(sql, ...values, limit).map((row) => this.#summarize(row));
  }

  /** The ids of the waiting runs whose time has come, soonest first, but for those that are stuck or served. */
  due({ scope, limit }: { scope: Scope | "none"; limit: number }): string[] {
    const isDue: Condition = ["wake_at <= ? AND stuck IS NULL AND served_by IS NULL", Date.now()];
    const [where, ...values] = allOf(isDue, scope === "none" ? IN_NO_SCOPE : inScope(scope));
    const sql = `SELECT run_id FROM runs WHERE ${where} ORDER BY wake_at LIMIT ?`;
    return this.database.all<{ run_id: string }>(sql, ...values, limit).map(({ run_id }) => run_id);
  }

  isCancelled(id: number): boolean {
    return this.database.get("SELECT 1 FROM runs WHERE id = ? AND is_cancelled", id) !== undefined;
  }

  /** Whether this process is the run's owner. */
  owns(runId: string): boolean {
    return this.#row<SummaryRow>("owner", runId).owner === this.#owner?.id;
  }

  events({ id }: Pick<RunSummary, "id">): TraceEvent[] {
    const sql = "SELECT batch, sum FROM events WHERE run = ? ORDER BY first_index";
    return this.database.all<{ batch: string; sum: number | null }>(sql, id)
      .flatMap(({ batch, sum }) => this.database.parse<TraceEvent[]>("a run's trace", batch, sum));
  }

  /** The last attempt's result with its whole trace, if that attempt has ended. */
  result(run: StoredRun): RunResult | undefined {
    const { ending, phase } = run;
    return ending ? { ...ending, phase, trace: { ...ending.trace, events: this.events(run) } } : undefined;
  }

  /** As `result`, for a run in any state. */
  report(run: StoredRun): RunReport {
    const { run_id, air_digest, entry_ref, status, phase } = run;
    const about = { run_id, air_digest, entry_ref, module_ref: null };
    return this.result(run) ?? { ...blankResult(about, this.events(run)), status, reason: null, phase };
  }

  /** Stores a new run, owned by this process; or, given its `result`, one that is done already. */
  create(run: NewRun, result?: RunResult): StoredRun {
    const stored = asRunning(run);
    const { run_id, entry_ref, air_digest, initiator, created_at, served_by } = stored;
    const { status, reason, phase } = result ?? stored;
    const [setup, spec] = [JSON.stringify(stored.setup), JSON.stringify(stored.spec)];
    const ending = result ? endingOf(result) : null;
    const id = this.database.insert(
      `INSERT INTO runs (run_id, entry_ref, air_digest, initiator, served_by, is_approved, status, reason, phase, owner,
         setup, setup_sum, spec, spec_sum, ending, ending_sum, created_at, updated_at)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
      ...[run_id, entry_ref, air_digest, initiator, served_by, Number(stored.is_approved)],
      ...[status, reason, phase, result ? null : this.ownerId],
      ...[setup, checksum(setup), spec, checksum(spec), ending, ending && checksum(ending)],
      ...[created_at, result?.trace.events.at(-1)?.observed_at ?? created_at],
    );
    if (result) this.#addEvents(id, result.trace.events);
    if (run.service !== undefined) this.#addServed(id, run);
    if (run.call_digest) this.database.run("INSERT INTO mcp_calls (run, digest) VALUES (?, ?)", id, run.call_digest);
    stored.id = id;
    return stored;
  }

  /** Makes this process the owner of a run that has none, and the one that serves it if it needs one. */
  claim({ id }: StoredRun): void {
    const sql = `UPDATE runs SET status = 'running', phase = 'running', reason = NULL, ending = NULL, wake_at = NULL,
      stuck = NULL, owner = ?1, served_by = iif(served_by IS NULL, NULL, ?1), updated_at = ?2 WHERE id = ?3`;
    this.database.run(sql, this.ownerId, new Date().toISOString(), id);
  }

  addRecord(run: number, key: string, json: string, argumentsJson: string | null = null): void {
    const sql = "INSERT INTO records (run, key, value, sum, arguments) VALUES (?, ?, ?, ?, ?)";
    this.database.run(sql, run, key, json, checksum(json), argumentsJson);
  }

  /** Notes who did what. Whatever checkpoint the run had is spent, and the question is no longer open. */
  addAction({ id }: StoredRun, kind: ActionKind, by: string | undefined, questionId: string | null = null): void {
    const { database } = this;
    database.run(
      "INSERT INTO actions VALUES (?, ?, ?, ?, ?)",
      id,
      kind,
      questionId,
      by ?? null,
      new Date().toISOString(),
    );
    database.run("DELETE FROM questions WHERE run = ? AND id = ?", id, questionId);
    if (kind === "cancellation") database.run("UPDATE runs SET is_cancelled = 1 WHERE id = ?", id);
  }

  spendCheckpoints({ id }: StoredRun): void {
    this.database.run("UPDATE checkpoints SET consumed = 1 WHERE run = ?", id);
  }

  markStuck(runId: string, why: Diagnostic): void {
    const sql = "UPDATE runs SET stuck = ? WHERE run_id = ? AND phase != 'done'";
    this.database.run(sql, JSON.stringify(why), runId);
  }

  /** Gives up a run that this process owns and cannot execute. */
  abandon(runId: string, why: Diagnostic): void {
    const sql = "UPDATE runs SET status = 'interrupted', phase = ?, owner = NULL WHERE run_id = ? AND owner = ?";
    this.database.run(sql, phaseOf({ status: "interrupted" }), runId, this.ownerId);
    this.markStuck(runId, why);
  }

  saveProgress(run: number, newEvents: TraceEvent[], elapsedMs: number): void {
    this.#addEvents(run, newEvents);
    this.database.run("UPDATE runs SET elapsed_ms = ? WHERE id = ?", elapsedMs, run);
  }

  /** Stores where a run stands once nothing is executing it, and gives it up. */
  release(run: number, result: RunResult, wakeTime: number | undefined = wakeAt(result)): void {
    const ending = endingOf(result);
    this.database.run(
      `UPDATE runs SET status = ?, reason = ?, phase = ?, ending = ?, ending_sum = ?, wake_at = ?, stuck = NULL,
         owner = NULL, updated_at = ? WHERE id = ?`,
      ...[result.status, result.reason, result.phase, ending, checksum(ending), wakeTime ?? null],
      ...[new Date().toISOString(), run],
    );
    setOpenQuestions(this.database, run, questionsOf(result));
  }

  async close(): Promise<void> {
    this.progress.stop();
    await this.spool.close();
    await this.database.close();
    this.#owner?.close();
  }

  #addServed(run: number, { service, origin: { keyDigest, requestDigest, triggerRef, timeoutMs } = {} }: NewRun): void {
    const values = [service, keyDigest, requestDigest, triggerRef, timeoutMs].map((value) => value ?? null);
    const sql = `INSERT INTO served_runs (run, service, key_digest, request_digest, trigger_ref, timeout_ms)
      VALUES (?, ?, ?, ?, ?, ?)`;
    this.database.run(sql, run, ...values);
  }

  #addEvents(run: number, events: TraceEvent[]): void {
    if (!events[0]) return;
    const batch = JSON.stringify(events);
    this.database.run("INSERT INTO events VALUES (?, ?, ?, ?)", run, events[0].sequence_index, batch, checksum(batch));
  }

  /** The column says `running` of a run whose owner has died too. The last term lets SQLite use its partial index. */
  #inPhase(phase: Phase): Condition {
    if (phase === "done") return ["phase = 'done'"];
    if (phase !== "running" && phase !== "resumable") return ["phase = ? AND phase != 'done'", phase];
    const sql = "SELECT DISTINCT owner FROM runs WHERE phase = 'running' AND phase != 'done'";
    const live = this.database.all<{ owner: string }>(sql).map(({ owner }) => owner).filter((id) => this.isAlive(id));
    const isLive = "coalesce(owner, '') IN (SELECT value FROM json_each(?))";
    const stored = "phase IN ('running', 'resumable') AND phase != 'done'";
    return [`${stored} AND ${phase === "running" ? isLive : `NOT ${isLive}`}`, JSON.stringify(live)];
  }

  #row<Row>(columns: string, runId: string): Row {
    const row = this.database.get<Row>(`SELECT ${columns} FROM runs WHERE run_id = ?`, runId);
    if (row) return row;
    throw new ToubaError("RunNotFound", `${this.database.path} has no run of that id`, {
      help: "see touba runs list; a run in another journal needs --state FILE",
    });
  }

  #summarize(row: SummaryRow): RunSummary {
    const { id, run_id, entry_ref, air_digest, initiator, reason, owner, created_at, updated_at } = row;
    const isOrphan = owner !== null && !this.isAlive(owner);
    const status = isOrphan ? "interrupted" : row.status;
    const phase = isOrphan ? phaseOf({ status }) : row.phase;
    const wake_at = row.wake_at === null ? null : new Date(row.wake_at).toISOString();
    const stuck = row.stuck === null ? null : this.database.parse<Diagnostic>("a run's state", row.stuck);
    return {
      id,
      run_id,
      entry_ref,
      status,
      reason,
      phase,
      initiator,
      air_digest,
      created_at,
      updated_at,
      wake_at,
      stuck,
    };
  }
}

function endingOf(result: RunResult): string {
  return JSON.stringify({ ...result, trace: { ...result.trace, events: [] } });
}

/** A run as it stands when it starts. Its `id` is 0 until it is stored. */
export function asRunning(run: NewRun): StoredRun {
  const { run_id, entry_ref, air_digest, setup, spec, initiator = null, is_approved = false, served_by = null } = run;
  const { created_at = new Date().toISOString() } = run;
  return {
    id: 0,
    run_id,
    entry_ref,
    air_digest,
    setup,
    spec,
    initiator,
    is_approved,
    served_by,
    status: "running",
    reason: null,
    phase: "running",
    created_at,
    updated_at: created_at,
    wake_at: null,
    stuck: null,
    elapsed_ms: 0,
    ending: null,
    is_cancelled: false,
  };
}

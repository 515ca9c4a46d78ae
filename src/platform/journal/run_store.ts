import type { Diagnostic } from "../../core/errors/diagnostic.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { type Actor, decisionEvent, stepOf } from "../../core/runtime/audit_events.ts";
import { keyOfAnswer } from "../../core/runtime/journal_keys.ts";
import { phaseOf } from "../../core/runtime/phase.ts";
import { questionsOf, wakeAt } from "../../core/runtime/questions.ts";
import { blankResult, type RunReport, type RunResult } from "../../core/runtime/result.ts";
import { timestamp } from "../../core/runtime/time.ts";
import type { TraceEvent } from "../../core/runtime/trace.ts";
import { type AuditedRun, AuditLog } from "./audit_log.ts";
import { checksum } from "./checksum.ts";
import { Database } from "./database.ts";
import { journalError } from "./journal_error.ts";
import { setOpenQuestions } from "./open_questions.ts";
import { isAlive, Owner } from "./owner.ts";
import { RememberedAnswers } from "./remembered_answers.ts";
import { Requests } from "./requests.ts";
import { type RunFilter, runsMatching } from "./run_filter.ts";
import type { NewRun, RunSummary, StoredRun } from "./run_rows.ts";
import { Ticker } from "./ticker.ts";

/** What someone did to a run from outside. */
export type ActionKind = "decision" | "answer" | "resolution" | "cancellation" | "retry";

interface SummaryRow extends Omit<RunSummary, "wake_at" | "stuck"> {
  owner: string | null;
  wake_at: number | null;
  stuck: string | null;
}

interface RunRow extends SummaryRow, Pick<StoredRun, "elapsed_ms" | "timeout_ms" | "served_by"> {
  setup: string;
  spec: string;
  ending: string | null;
  setup_sum: number;
  spec_sum: number;
  ending_sum: number;
  is_approved: number;
  is_cancelled: number;
}

const AUDITED_AS = {
  answer: "question_answered",
  resolution: "effect_resolved",
  cancellation: "run_cancelled",
  retry: "run_retried",
} as const;

const PROGRESS_INTERVAL_MS = 250;

const SUMMARY = `id, run_id, entry_ref, air_digest, initiator, service, trigger_ref, status, reason, phase, owner,
  created_at, updated_at, wake_at, stuck`;

/**
 * The runs of one journal file. Only a run's owner executes it, and a process becomes the owner through `create` or
 * `claim`. Call the methods that write inside a `Database.transaction`.
 */
export class RunStore {
  readonly database: Database;
  /** At each tick a running run saves its new events and the time it has spent. Its steps are saved sooner. */
  readonly progress = new Ticker(PROGRESS_INTERVAL_MS);
  readonly audit: AuditLog;
  readonly requests: Requests;
  readonly remembered: RememberedAnswers;
  #owner: Owner | undefined;

  constructor(path: string) {
    this.database = new Database(path);
    this.audit = new AuditLog(this.database);
    this.remembered = new RememberedAnswers(this.database);
    this.requests = new Requests(this.database);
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
      timeout_ms: row.timeout_ms,
      is_approved: row.is_approved === 1,
      is_cancelled: row.is_cancelled === 1,
      served_by: row.served_by,
    };
  }

  summary(runId: string): RunSummary {
    return this.#summarize(this.#row(SUMMARY, runId));
  }

  /** Newest first. */
  list(filter: RunFilter): RunSummary[] {
    const [where, ...values] = runsMatching(filter, () => this.#liveOwners());
    const sql = `SELECT ${SUMMARY} FROM runs WHERE ${where} ORDER BY id DESC LIMIT ?`;
    return this.database.all<SummaryRow>(sql, ...values, filter.limit).map((row) => this.#summarize(row));
  }

  /** The id of one run for each distinct set of files among the latest runs, newest first. */
  oneOfEachSetup(amongLatest: number, limit: number): string[] {
    const sql = `SELECT run_id, max(id) AS last FROM (SELECT id, run_id, setup FROM runs ORDER BY id DESC LIMIT ?)
      GROUP BY setup ORDER BY last DESC LIMIT ?`;
    return this.database.all<{ run_id: string }>(sql, amongLatest, limit).map(({ run_id }) => run_id);
  }

  /** The files that a run started with, as JSON. It is `{}` if the run has been pruned. */
  setupText({ id }: Pick<RunSummary, "id">): string {
    return this.database.get<{ setup: string }>("SELECT setup FROM runs WHERE id = ?", id)?.setup ?? "{}";
  }

  has(runId: string): boolean {
    return this.database.get("SELECT 1 FROM runs WHERE run_id = ?", runId) !== undefined;
  }

  isCancelled(id: number): boolean {
    return this.database.get("SELECT 1 FROM runs WHERE id = ? AND is_cancelled", id) !== undefined;
  }

  /** Whether this process is the run's owner. */
  owns(runId: string): boolean {
    return this.#row<SummaryRow>("owner", runId).owner === this.#owner?.id;
  }

  events({ id }: Pick<RunSummary, "id">): TraceEvent[] {
    return this.#readEvents("SELECT batch, sum FROM events WHERE run = ? ORDER BY first_index", id);
  }

  /** A page of saved events, starting at the index `from`. It is empty only at the end. */
  eventsFrom({ id }: Pick<RunSummary, "id">, from: number): TraceEvent[] {
    const sql = `SELECT batch, sum FROM events WHERE run = ?1 AND first_index >= coalesce(
      (SELECT max(first_index) FROM events WHERE run = ?1 AND first_index <= ?2), 0) ORDER BY first_index LIMIT 2`;
    return this.#readEvents(sql, id, from).filter((event) => event.sequence_index >= from);
  }

  /** The last attempt's result with its whole trace, if that attempt has ended. */
  result(run: StoredRun): RunResult | undefined {
    const { ending, phase } = run;
    return ending ? { ...ending, phase, trace: { ...ending.trace, events: this.events(run) } } : undefined;
  }

  /** Like `result`, but for a run in any state. */
  report(run: StoredRun): RunReport {
    const { run_id, air_digest, entry_ref, status, phase } = run;
    const about = { run_id, air_digest, entry_ref, module_ref: null };
    return this.result(run) ?? { ...blankResult(about, this.events(run)), status, reason: null, phase };
  }

  /** Stores a new run, owned by this process. */
  create(run: NewRun): StoredRun {
    const given = { initiator: null, served_by: null, service: null, trigger_ref: null, timeout_ms: null, ...run };
    const { run_id, entry_ref, air_digest, initiator, served_by, service, trigger_ref, timeout_ms } = given;
    const [setup, spec, now] = [JSON.stringify(run.setup), JSON.stringify(run.spec), timestamp()];
    const is_approved = run.is_approved ?? false;
    const id = this.database.insert(
      `INSERT INTO runs (run_id, entry_ref, air_digest, initiator, served_by, service, trigger_ref, timeout_ms, is_approved,
         status, phase, owner, setup, setup_sum, spec, spec_sum, created_at, updated_at)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 'running', 'running', ?, ?, ?, ?, ?, ?, ?)`,
      ...[run_id, entry_ref, air_digest, initiator, served_by, service, trigger_ref, timeout_ms, Number(is_approved)],
      ...[this.ownerId, setup, checksum(setup), spec, checksum(spec), now, now],
    );
    const running = { status: "running", reason: null, phase: "running", wake_at: null, stuck: null } as const;
    const times = { created_at: now, updated_at: now, elapsed_ms: 0 };
    return { ...given, ...running, ...times, id, is_approved, is_cancelled: false, ending: null };
  }

  /** Makes this process the owner of a run that has none, and the one that serves it if it needs one. */
  claim({ id }: StoredRun): void {
    const sql = `UPDATE runs SET status = 'running', phase = 'running', reason = NULL, ending = NULL, wake_at = NULL,
      stuck = NULL, owner = ?1, served_by = iif(served_by IS NULL, NULL, ?1), updated_at = ?2 WHERE id = ?3`;
    this.database.run(sql, this.ownerId, new Date().toISOString(), id);
  }

  /** Makes this process the one that serves a run's client, if the run needs one. */
  serve({ id }: StoredRun): void {
    this.database.run("UPDATE runs SET served_by = ? WHERE id = ? AND served_by IS NOT NULL", this.ownerId, id);
  }

  addRecord(run: number, key: string, json: string, argumentsJson: string | null = null): void {
    const sql = "INSERT INTO records (run, key, value, sum, arguments) VALUES (?, ?, ?, ?, ?)";
    this.database.run(sql, run, key, json, checksum(json), argumentsJson);
  }

  /** Notes who did what, with the run and in the audit. The question that it answers is no longer open. */
  addAction(run: StoredRun, kind: ActionKind, actor: Actor, answer?: { id: string; decision?: string }): void {
    const { database, audit } = this;
    const [id, questionId, time] = [run.id, answer?.id ?? null, timestamp()];
    database.run("INSERT INTO actions VALUES (?, ?, ?, ?, ?)", id, kind, questionId, actor.by ?? null, time);
    if (kind === "decision") {
      const step = stepOf(keyOfAnswer(questionId!));
      audit.add(decisionEvent(audit.lastOf(id, step) ?? { step }, time, answer!.decision!, actor), run);
    } else audit.add({ time, kind: AUDITED_AS[kind], decision: answer?.decision, ...actor }, run);
    database.run("DELETE FROM questions WHERE run = ? AND id = ?", id, questionId);
    if (kind === "cancellation") database.run("UPDATE runs SET is_cancelled = 1 WHERE id = ?", id);
  }

  spendCheckpoints({ id }: StoredRun): void {
    this.database.run("UPDATE checkpoints SET consumed = 1 WHERE run = ?", id);
  }

  markStuck(runId: string, why: Diagnostic): void {
    const sql = "UPDATE runs SET stuck = ? WHERE run_id = ? AND phase != 'done'";
    const run = this.database.get<AuditedRun>(
      "SELECT id, run_id, initiator, service FROM runs WHERE run_id = ? AND stuck IS NULL",
      runId,
    );
    if (this.database.run(sql, JSON.stringify(why), runId) === 0 || !run) return;
    this.audit.add({ time: timestamp(), kind: "run_stuck", code: why.code }, run);
  }

  /** Gives up a run that this process owns and cannot execute. */
  abandon(runId: string, why: Diagnostic): void {
    const sql = "UPDATE runs SET status = 'interrupted', phase = ?, owner = NULL WHERE run_id = ? AND owner = ?";
    this.database.run(sql, phaseOf({ status: "interrupted" }), runId, this.ownerId);
    this.markStuck(runId, why);
  }

  saveProgress(run: RunSummary, newEvents: TraceEvent[], elapsedMs: number): void {
    this.database.run("UPDATE runs SET elapsed_ms = ? WHERE id = ?", elapsedMs, run.id);
    if (!newEvents[0]) return;
    const [first, batch] = [newEvents[0].sequence_index, JSON.stringify(newEvents)];
    this.database.run("INSERT INTO events VALUES (?, ?, ?, ?)", run.id, first, batch, checksum(batch));
    this.audit.addTrace(run, newEvents);
  }

  /**
   * Erases the result of a successful read, which nothing will replay. People's decisions, whose keys start with a
   * letter, are kept.
   */
  eraseResult(runId: string): void {
    const run = this.get(runId);
    const ending = endingOf({ ...run.ending!, result: null });
    this.database.run("UPDATE runs SET ending = ?, ending_sum = ? WHERE id = ?", ending, checksum(ending), run.id);
    this.database.run("DELETE FROM records WHERE run = ? AND key < 'a'", run.id);
  }

  /** Stores a run's result once nothing is executing it, and gives up its ownership. */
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
    await this.database.close();
    this.#owner?.close();
  }

  #readEvents(sql: string, ...values: number[]): TraceEvent[] {
    return this.database.all<{ batch: string; sum: number }>(sql, ...values)
      .flatMap(({ batch, sum }) => this.database.parse<TraceEvent[]>("a run's trace", batch, sum));
  }

  #liveOwners(): string[] {
    const sql = "SELECT DISTINCT owner FROM runs WHERE phase = 'running' AND phase != 'done'";
    return this.database.all<{ owner: string }>(sql).map(({ owner }) => owner).filter((id) => this.isAlive(id));
  }

  #row<Row>(columns: string, runId: string): Row {
    const row = this.database.get<Row>(`SELECT ${columns} FROM runs WHERE run_id = ?`, runId);
    if (row) return row;
    throw new ToubaError("RunNotFound", `${this.database.path} has no run of that id`, {
      help: "see touba runs list; a run in another journal needs --state FILE",
    });
  }

  #summarize(row: SummaryRow): RunSummary {
    const { id, run_id, entry_ref, air_digest, initiator, service, trigger_ref, reason, created_at, updated_at } = row;
    const isOrphan = row.owner !== null && !this.isAlive(row.owner);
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
      service,
      trigger_ref,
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

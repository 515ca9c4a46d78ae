import { flatten } from "../core/air/flatten.ts";
import type { Callable, Ref } from "../core/air/model.ts";
import { isClean } from "../core/authority/leaks/leaks.ts";
import type { Diagnostic } from "../core/errors/diagnostic.ts";
import { ToubaError } from "../core/errors/touba_error.ts";
import { providerMissing } from "../core/runtime/agents/decide.ts";
import type { Actor } from "../core/runtime/audit_events.ts";
import { execute } from "../core/runtime/execute.ts";
import { NO_JOURNAL } from "../core/runtime/no_journal.ts";
import { isOver } from "../core/runtime/phase.ts";
import { hasExpired, type Resolution } from "../core/runtime/questions.ts";
import type { RunReport, RunResult } from "../core/runtime/result.ts";
import type { RunSpec } from "../core/runtime/run.ts";
import { timestamp } from "../core/runtime/time.ts";
import { copyIfOlder } from "../platform/journal/copy_if_older.ts";
import { Marks } from "../platform/journal/marks.ts";
import { findProgram, keepProgram } from "../platform/journal/programs.ts";
import type { RunFilter } from "../platform/journal/run_filter.ts";
import type { NewRun, RunSummary, StoredRun } from "../platform/journal/run_rows.ts";
import { RunStore } from "../platform/journal/run_store.ts";
import { SqliteToolUsage } from "../platform/journal/tool_usage.ts";
import type { GivenAnswer } from "./answer.ts";
import { type AttemptContext, type OwnedRun, RunAttempt } from "./attempt_run.ts";
import { cancelRun, requestCancellation } from "./cancel_run.ts";
import { Deployment, type StartedOn } from "./deployment.ts";
import { hostQuestionProgram, REACH_HOST } from "./host_question.ts";
import { type Intervention, recordIntervention } from "./intervention.ts";
import { type HostOptions, type OpenHost, openHost } from "./open_host.ts";
import { buildSpec, checkHardened, type RunRequest } from "./run_spec.ts";
import { HostQuestions, reachOf } from "./scheduler/host_questions.ts";
import { storeSetup } from "./setup.ts";
import { markHolderOf } from "./untrusted_mark.ts";

const PAUSING_STATEMENTS = ["ask", "approval", "wait"];

export interface Claim extends Intervention, Pick<AttemptContext, "serves"> {
  /** Sees the run under the journal's lock, and may refuse by throwing. */
  check?(run: StoredRun): void;
}

/**
 * Manages runs for every front end. It holds a program with its manifest, secrets, warm handlers and journal.
 *
 * `start`, `resume`, `answer`, `resolve` and `retry` take a run as far as it can go. They throw only to refuse, and
 * then nothing has changed. A front end that queues its runs calls the two steps separately: `accept` or `claim`, then
 * `proceed`.
 */
export class RunService {
  /** The name of the server's `RunScope`, in a server. Every run that starts here is then in it. */
  scope: string | undefined;
  /** Applies any changes to the policy files, in a process that watches them. Returns `undefined` if there are none. */
  refresh: () => Promise<void> | undefined = () => undefined;
  readonly hostQuestions = new HostQuestions(this);
  readonly #deployment: Deployment;
  readonly #attempts = new Map<string, RunAttempt>();
  #store: RunStore | undefined;
  #setup: Record<string, unknown> | undefined;

  private constructor(readonly host: OpenHost, private readonly shared?: RunStore) {
    this.#store = shared;
    if (host.state !== undefined) {
      host.askAboutHost = (call, endpoint, hasEnded) =>
        this.hostQuestions.ask({ ...reachOf(call, endpoint), hasEnded });
    }
    this.#deployment = new Deployment(host);
  }

  /** `store` is a journal that is already open. Closing the service leaves it open. */
  static async open(options: HostOptions, store?: RunStore): Promise<RunService> {
    return new RunService(await openHost(options), store);
  }

  /** The journal, which is opened when first needed. */
  get store(): RunStore {
    if (this.host.state !== undefined) return this.#store ??= openStore(this.host.state, this.host);
    throw new ToubaError("InvalidRunOptions", "this needs a journal", { help: "leave out --state none" });
  }

  /** Opens the journal, or a private copy of it if it is of an older version. Call it before the journal is first used. */
  async openWithoutMigrating(): Promise<void> {
    this.#store = openStore(await copyIfOlder(this.host.state!), this.host);
  }

  /** Today's files, as the journal keeps them. */
  get setup(): Record<string, unknown> {
    return this.#setup ??= storeSetup(this.host.setup, this.store.database.path);
  }

  async start(request: RunRequest, session: AttemptContext = {}): Promise<RunResult> {
    const { host } = this;
    const spec = this.specOf(request);
    if (host.state === undefined || !this.#needsJournal(request.entry)) {
      return await execute(host, spec, { ...session, journal: NO_JOURNAL, cannotPause: true, time: host.time });
    }
    const { store } = this;
    const run = this.#describe(spec, request);
    const stored = await store.database.transaction("process", () => this.#create(run));
    return await this.proceed({ spec, stored }, session);
  }

  /**
   * Calls a tool that has no side effects and cannot pause. There is nothing to resume, so only an audit event is
   * stored.
   */
  async read(request: RunRequest, session: AttemptContext): Promise<RunResult> {
    const { host, store } = this;
    const spec = this.specOf(request);
    const journal = { ...NO_JOURNAL, usage: new SqliteToolUsage(store.database) };
    const result = await execute(host, spec, { ...session, journal, cannotPause: true, time: host.time });
    // Inputs that passed the gate hold no secret.
    const args = result.status === "success" || isClean(host.secrets, spec.inputs, spec.initiator)
      ? spec.inputs
      : undefined;
    const run = { run_id: spec.run_id, initiator: spec.initiator, service: this.scope };
    await store.database.transaction("process", () => store.audit.addTrace(run, result.trace.events, args), {
      isOwed: true,
    });
    return result;
  }

  resume(runId: string, session?: AttemptContext): Promise<RunResult> {
    return this.#continue(runId, {}, session);
  }

  /** Gives a decision on an approval, or the answer to an `ask`. */
  answer(runId: string, answer: GivenAnswer, session?: AttemptContext): Promise<RunResult> {
    return this.#continue(runId, { answer }, session);
  }

  /** Records what happened to a side effect whose outcome was unknown. */
  resolve(
    runId: string,
    answer: GivenAnswer & { resolution: Resolution },
    session?: AttemptContext,
  ): Promise<RunResult> {
    return this.#continue(runId, { answer }, session);
  }

  /** Repeats the call that a run failed in, and continues from there. */
  retry(runId: string, actor: Actor = {}, session?: AttemptContext): Promise<RunResult> {
    return this.#continue(runId, { retry: actor }, session);
  }

  /** Cancels a run for good, whichever process has it, and resolves once it has ended. */
  async cancel(runId: string, actor: Actor = {}): Promise<void> {
    const { store } = this;
    const isExecuting = (): boolean => this.#attempts.has(runId) && store.owns(runId);
    if (!store.owns(runId)) return await cancelRun(store, runId, actor);
    if (await requestCancellation(store, runId, actor, isExecuting)) return;
    const attempt = this.#attempts.get(runId);
    attempt?.cancel();
    await attempt?.result;
  }

  get(runId: string): RunReport {
    return this.store.report(this.store.get(runId));
  }

  list(filter: RunFilter): RunSummary[] {
    return this.store.list(filter);
  }

  /** Puts in the audit a call that was refused before it could be a run. */
  async recordRefusal(call: { tool: Ref; initiator?: string; args: unknown; error: ToubaError }): Promise<void> {
    const { host } = this;
    if (host.state === undefined) return;
    const { database, audit } = this.store;
    const { guard } = host.secrets.current(call.initiator);
    const refusal = {
      kind: "call_refused",
      tool: guard.redact(call.tool),
      verdict: "refused",
      code: call.error.code,
    } as const;
    const run = { run_id: crypto.randomUUID(), initiator: call.initiator, service: this.scope };
    const args = guard.find(call.args) === undefined ? call.args : undefined;
    await database.transaction("process", () => audit.add({ time: timestamp(), ...refusal }, run, args));
  }

  /** Checks a request and stores it as a run, without starting it. Call this inside a transaction. */
  accept(request: RunRequest, spec: RunSpec = this.specOf(request)): StoredRun {
    return this.#create(this.#describe(spec, request));
  }

  /**
   * Records an answer or a retry, if one is given, and takes the run over. If another process must execute the run, it
   * only records, and returns `undefined`.
   */
  claim(runId: string, { check, serves, ...intervention }: Claim = {}): Promise<OwnedRun | undefined> {
    const { store } = this;
    return store.database.transaction("machine", () => {
      const run = store.get(runId);
      if (run.status === "running") {
        throw new ToubaError("RunInProgress", "another process is running this run", {
          help: `wait for it to end, then see: touba runs show ${run.run_id}`,
        });
      }
      check?.(run);
      const isSettling = intervention.answer !== undefined && run.phase === "unresolved";
      if (isOver(run) && !isSettling) {
        const code = intervention.retry ? "RunNotRetryable" : "RunNotWaiting";
        throw new ToubaError(code, `the run is over: ${run.reason}`, { help: "start a new run" });
      }
      const isOurs = !isOver(run) && (run.served_by === null || serves || hasLapsed(run));
      recordIntervention({ ...this.#checkResumable(run), bound: this.host.bound }, store, run, intervention, !isOurs);
      store.spendCheckpoints(run);
      if (!isOurs) return undefined;
      store.claim(run);
      return { spec: run.spec!, stored: run };
    });
  }

  /** Replays what the run has recorded, goes on from there, and gives the run up when it ends or pauses. */
  async proceed(run: OwnedRun, session: AttemptContext = {}): Promise<RunResult> {
    const { run_id } = run.spec;
    const attempt = new RunAttempt(this.programFor(run.stored), this.store, run, session);
    this.#attempts.set(run_id, attempt);
    try {
      return await attempt.result;
    } finally {
      if (this.#attempts.get(run_id) === attempt) this.#attempts.delete(run_id);
    }
  }

  /** The host for the program that a run started with. Throws if that program may not continue in this process. */
  programFor(run: StartedOn & { entry_ref?: Ref }): OpenHost {
    if (run.entry_ref === REACH_HOST.ref) {
      return { ...this.host, program: hostQuestionProgram(), bound: undefined, plan: undefined };
    }
    return this.#deployment.hostFor(run, () => findProgram(this.store.database, run.air_digest));
  }

  #checkResumable(run: StoredRun): OpenHost {
    const host = this.programFor(run);
    if (run.spec === null) {
      throw new ToubaError("RunNotResumable", "this run's inputs held a secret, so they were not kept", {
        help: "start a new run, with the secret behind a handle",
      });
    }
    if (!host.program.find(run.entry_ref)) {
      throw new ToubaError("EntryNotFound", `${run.entry_ref} is no longer offered`, {
        help: "offer it again, or cancel the run",
      });
    }
    if (run.spec.has_provider && !host.provider) throw providerMissing();
    checkHardened(host, run.spec.limits);
    return host;
  }

  /** Ends every handler and closes the journal. Returns any warnings. */
  async close(): Promise<Diagnostic[]> {
    await this.hostQuestions.close();
    for (const attempt of this.#attempts.values()) attempt.cancel();
    await Promise.allSettled([...this.#attempts.values()].map(({ result }) => result));
    // The handlers end while the journal is being synced.
    const [warnings] = await Promise.all([this.host.close(), this.shared ? undefined : this.#store?.close()]);
    return warnings;
  }

  async #continue(runId: string, intervention: Intervention, session: AttemptContext = {}): Promise<RunResult> {
    const run = await this.claim(runId, { ...intervention, serves: session.serves });
    return run ? await this.proceed(run, session) : this.get(runId) as RunResult;
  }

  /** Checks a request. A caller that has read untrusted data may have chosen any input, whichever front end it uses. */
  specOf(request: RunRequest): RunSpec {
    const { host } = this;
    const isOn = host.bound?.manifest.value.untrusted_data !== undefined && host.state !== undefined;
    const holder = isOn ? markHolderOf(request) : undefined;
    return buildSpec(
      host,
      request,
      holder === undefined ? undefined : new Marks(this.store.database).use(holder)?.source,
    );
  }

  /** Throws if the secrets cannot be read, since a run that is stored without its inputs can never be resumed. */
  #describe(spec: RunSpec, request: RunRequest): NewRun {
    const { host, store } = this;
    return {
      run_id: spec.run_id,
      entry_ref: spec.entry_ref,
      air_digest: host.airDigest,
      initiator: spec.initiator ?? null,
      setup: this.setup,
      spec: host.secrets.current(spec.initiator).guard.find(spec) === undefined ? spec : null,
      is_approved: host.isApproved,
      served_by: request.isServed ? store.ownerId : null,
      service: this.scope ?? null,
      trigger_ref: request.trigger?.ref ?? null,
      timeout_ms: request.trigger?.timeoutMs ?? null,
    };
  }

  #create(run: NewRun): StoredRun {
    keepProgram(this.store.database, this.host);
    return this.store.create(run);
  }

  /** A run that only computes has nothing to resume, and leaves no file behind. */
  #needsJournal(entry: Callable): boolean {
    return !("body" in entry) ||
      this.host.program.reachableFrom(entry).some((callable) =>
        !("body" in callable) || flatten(callable.body).some(({ kind }) => PAUSING_STATEMENTS.includes(kind))
      );
  }
}

/**
 * Version 1 of the journal kept no programs. On migration the current one is stored, as its runs most likely used it.
 */
function openStore(path: string, host: OpenHost): RunStore {
  const store = new RunStore(path);
  const { database } = store;
  if (database.versionFound === 1) database.transactionWhileOpening(() => keepProgram(database, host));
  return store;
}

/** Whether a run is one call whose approval has expired. Nothing will be sent, so any process may end it. */
function hasLapsed({ entry_ref, ending }: StoredRun): boolean {
  return entry_ref.startsWith("tool:") && (ending?.pending_approvals.some((each) => hasExpired(each)) ?? false);
}

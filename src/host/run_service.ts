import { flatten } from "../core/air/flatten.ts";
import type { Callable, Fields, Ref } from "../core/air/model.ts";
import { isClean } from "../core/authority/leaks/leaks.ts";
import { isServerTool } from "../core/authority/servers/server_refs.ts";
import type { Diagnostic } from "../core/errors/diagnostic.ts";
import { ToubaError } from "../core/errors/touba_error.ts";
import { providerMissing } from "../core/runtime/agents/decide.ts";
import { execute } from "../core/runtime/execute.ts";
import { NO_JOURNAL } from "../core/runtime/no_journal.ts";
import { isOver } from "../core/runtime/phase.ts";
import type { Resolution } from "../core/runtime/questions.ts";
import { refusedResult, type RunReport, type RunResult } from "../core/runtime/result.ts";
import type { RunSpec } from "../core/runtime/run.ts";
import { timestamp } from "../core/runtime/time.ts";
import { findProgram, keepProgram } from "../platform/journal/programs.ts";
import type { NewRun, RunFilter, RunSummary, StoredRun } from "../platform/journal/run_store.ts";
import { asRunning, RunStore } from "../platform/journal/run_store.ts";
import type { GivenAnswer } from "./answer.ts";
import { type OwnedRun, RunAttempt, type Session, type UnstoredRun } from "./attempt_run.ts";
import { cancelRun, requestCancellation } from "./cancel_run.ts";
import { Deployment, type StartedOn } from "./deployment.ts";
import { type Intervention, recordIntervention } from "./intervention.ts";
import { type HostOptions, type OpenHost, openHost } from "./open_host.ts";
import { buildSpec, checkHardened, type RunRequest } from "./run_spec.ts";
import { storeSetup } from "./setup.ts";

/** The inputs of a call that was refused are kept for the audit, unless they are longer than this. */
const MAX_REFUSED_INPUTS_LENGTH = 64 * 1024;

const PAUSING_STATEMENTS = ["ask", "approval", "wait"];

export interface Claim extends Intervention, Pick<Session, "serves"> {
  /** Sees the run under the journal's lock, and may refuse by throwing. */
  check?(run: StoredRun): void;
}

/**
 * The life of a run, for every front end: a program with its manifest, secrets, warm handlers and journal.
 *
 * `start`, `resume`, `answer`, `resolve` and `retry` take a run as far as it goes. Each throws only to refuse, and then
 * nothing has changed. A front end that queues its runs takes the two steps apart: `accept` or `claim`, then `proceed`.
 */
export class RunService {
  /** The name of the server's `Scope`, in a server. Every run that starts here is then in it. */
  scope: string | undefined;
  readonly #deployment: Deployment;
  readonly #attempts = new Map<string, RunAttempt>();
  #store: RunStore | undefined;
  #setup: Record<string, unknown> | undefined;

  private constructor(readonly host: OpenHost) {
    this.#deployment = new Deployment(host);
  }

  static async open(options: HostOptions): Promise<RunService> {
    return new RunService(await openHost(options));
  }

  /** The journal, which is opened when first needed. */
  get store(): RunStore {
    if (this.host.state !== undefined) return this.#store ??= new RunStore(this.host.state);
    throw new ToubaError("InvalidRunOptions", "this needs a journal", { help: "leave out --state none" });
  }

  async start(request: RunRequest, session: Session = {}): Promise<RunResult> {
    const { host } = this;
    const spec = buildSpec(host, request);
    if (host.state === undefined || !this.#needsJournal(request.entry)) {
      return await execute(host, spec, { ...session, journal: NO_JOURNAL, cannotPause: true, time: host.time });
    }
    const { store } = this;
    // A server's tool tells its caller of no run, so nobody looks for this one before its batch is committed.
    const maySpool = request.isServed && isServerTool(request.entry) && request.callDigest === undefined;
    const run = this.#describe(spec, request, maySpool);
    if (request.entry.kind !== "tool") {
      const stored = await store.database.transaction("process", () => this.#create(run));
      return await this.proceed({ spec, stored, isNew: true }, session);
    }
    const scanned = (): NewRun => !maySpool || isClean(host.secrets, spec) ? run : { ...run, spec: null };
    const unstored: UnstoredRun = {
      create: () => this.#create(scanned()).id,
      createDone: async (result) => {
        // It passed the gate, so its inputs hold no secret.
        if (maySpool && store.spool.add(run, result)) return;
        await store.database.transaction("process", () => this.#create(scanned(), result), { isOwed: true });
      },
    };
    return await this.proceed({ spec, stored: asRunning(run), isNew: true, unstored }, session);
  }

  resume(runId: string, session?: Session): Promise<RunResult> {
    return this.#continue(runId, {}, session);
  }

  /** Gives a decision on an approval, or the answer to an `ask`. */
  answer(runId: string, answer: GivenAnswer, session?: Session): Promise<RunResult> {
    return this.#continue(runId, { answer }, session);
  }

  /** Says what became of an effect whose outcome was unknown. */
  resolve(runId: string, answer: GivenAnswer & { resolution: Resolution }, session?: Session): Promise<RunResult> {
    return this.#continue(runId, { answer }, session);
  }

  /** Makes again the call that a run failed in, and goes on from there. */
  retry(runId: string, by?: string, session?: Session): Promise<RunResult> {
    return this.#continue(runId, { retry: { by } }, session);
  }

  /** Cancels a run for good, whichever process has it, and resolves once it has ended. */
  async cancel(runId: string, by?: string): Promise<void> {
    const { store } = this;
    const isExecuting = (): boolean => this.#attempts.has(runId) && store.owns(runId);
    if (!store.owns(runId)) return await cancelRun(store, runId, by);
    if (await requestCancellation(store, runId, by, isExecuting)) return;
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

  /** Whether a waiting run can go on: an answer is recorded, or a deadline has passed. */
  isDue(runId: string): boolean {
    const { wake_at } = this.store.summary(runId);
    return wake_at !== null && Date.parse(wake_at) <= this.host.time.now();
  }

  /** Whether a live process serves the run's caller. `undefined` for a run that any process may execute. */
  isServedNow(runId: string): boolean | undefined {
    const { served_by } = this.store.get(runId);
    return served_by === null ? undefined : this.store.isAlive(served_by);
  }

  /** Keeps a call that was refused before it could be a run, as one that failed, so that the audit has it. */
  async recordRefusal(call: { entry_ref: Ref; initiator?: string; inputs: unknown; error: ToubaError }): Promise<void> {
    const { host } = this;
    if (host.state === undefined) return;
    const { guard } = host.secrets.current();
    const isKept = (JSON.stringify(call.inputs)?.length ?? 0) <= MAX_REFUSED_INPUTS_LENGTH;
    const [run_id, entry_ref] = [crypto.randomUUID(), guard.redact(call.entry_ref)];
    const inputs = isKept ? call.inputs as Fields : {};
    const spec = { run_id, entry_ref, inputs, initiator: call.initiator, has_provider: false };
    const run = this.#describe(spec, {});
    const result = refusedResult(call.error, { run_id, entry_ref, air_digest: host.airDigest });
    await this.store.database.transaction("process", () => this.#create(run, result));
  }

  /** For a transaction: checks a request and stores it as a run, without starting it. */
  accept(request: RunRequest): StoredRun {
    return this.#create(this.#describe(buildSpec(this.host, request), request));
  }

  /**
   * Records an answer or a retry, if one is given, and takes the run over. Gives `undefined`, having only recorded, if
   * the run is not this process's to execute.
   */
  claim(runId: string, { check, serves, ...intervention }: Claim = {}): Promise<OwnedRun | undefined> {
    const { store, host } = this;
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
      const isOurs = !isOver(run) && (run.served_by === null || serves);
      recordIntervention(this.#checkResumable(run), store, run, intervention, !isOurs);
      store.spendCheckpoints(run);
      keepProgram(store.database, host);
      if (!isOurs) return undefined;
      store.claim(run);
      return { spec: run.spec!, stored: run };
    });
  }

  /** Replays what the run has recorded, goes on from there, and gives the run up when it ends or pauses. */
  async proceed(run: OwnedRun, session: Session = {}): Promise<RunResult> {
    const { run_id } = run.spec;
    const attempt = new RunAttempt(this.programFor(run.stored), this.store, run, session);
    this.#attempts.set(run_id, attempt);
    try {
      return await attempt.result;
    } finally {
      if (this.#attempts.get(run_id) === attempt) this.#attempts.delete(run_id);
    }
  }

  /** The host over the program that a run started with. Throws if that program may not go on in this process. */
  programFor(run: StartedOn): OpenHost {
    return this.#deployment.hostFor(run, () => findProgram(this.store.database, run.air_digest));
  }

  #checkResumable(run: StoredRun): OpenHost {
    const host = this.programFor(run);
    if (run.spec === null) {
      throw new ToubaError("RunNotResumable", "this run's inputs held a secret, so they were not kept", {
        help: "start a new run, with the secret behind a handle",
      });
    }
    if (run.spec.has_provider && !host.provider) throw providerMissing();
    checkHardened(host, run.spec.limits);
    return host;
  }

  /** Ends every handler and closes the journal. Gives what there is to warn of. */
  async close(): Promise<Diagnostic[]> {
    for (const attempt of this.#attempts.values()) attempt.cancel();
    await Promise.allSettled([...this.#attempts.values()].map(({ result }) => result));
    // The handlers end while the journal is being synced.
    const [warnings] = await Promise.all([this.host.close(), this.#store?.close()]);
    return warnings;
  }

  async #continue(runId: string, intervention: Intervention, session: Session = {}): Promise<RunResult> {
    const run = await this.claim(runId, { ...intervention, serves: session.serves });
    return run ? await this.proceed(run, session) : this.get(runId) as RunResult;
  }

  /** Throws if the secrets cannot be read, since a run that is stored without its inputs can never be resumed. */
  #describe(spec: RunSpec, request: Partial<RunRequest>, isScannedLater = false): NewRun {
    const { host, store } = this;
    return {
      run_id: spec.run_id,
      entry_ref: spec.entry_ref,
      air_digest: host.airDigest,
      initiator: spec.initiator ?? null,
      setup: this.#setup ??= storeSetup(host.setup, store.database.path),
      spec: isScannedLater || host.secrets.current().guard.find(spec) === undefined ? spec : null,
      is_approved: host.isApproved,
      served_by: request.isServed ? store.ownerId : null,
      created_at: timestamp(),
      service: this.scope,
      origin: request.origin,
      call_digest: request.callDigest,
    };
  }

  #create(run: NewRun, result?: RunResult): StoredRun {
    const { store, host } = this;
    // A run that is done will need no program.
    if (!result) keepProgram(store.database, host);
    return store.create(run, result);
  }

  /** A run that only computes has nothing to resume, and leaves no file behind. */
  #needsJournal(entry: Callable): boolean {
    return !("body" in entry) ||
      this.host.program.reachableFrom(entry).some((callable) =>
        !("body" in callable) || flatten(callable.body).some(({ kind }) => PAUSING_STATEMENTS.includes(kind))
      );
  }
}

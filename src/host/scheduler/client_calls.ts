import type { Callable } from "../../core/air/model.ts";
import type { Binding } from "../../core/authority/manifest/binding.ts";
import type { Caller } from "../../core/authority/request.ts";
import { isServerTool } from "../../core/authority/servers/server_refs.ts";
import { hasSideEffects } from "../../core/authority/trust/untrusted_data.ts";
import { asToubaError } from "../../core/errors/as_touba_error.ts";
import type { ToubaError } from "../../core/errors/touba_error.ts";
import { unlessAborted } from "../../core/runtime/clock.ts";
import { hasEnded } from "../../core/runtime/phase.ts";
import type { McpClient } from "../../core/runtime/ports/client.ts";
import type { Host } from "../../core/runtime/ports/host.ts";
import type { HumanDecision } from "../../core/runtime/questions.ts";
import type { RunReport, RunResult } from "../../core/runtime/result.ts";
import type { RunSpec } from "../../core/runtime/run.ts";
import { callDigest, targetDigest } from "../../platform/journal/requests.ts";
import type { StoredRun } from "../../platform/journal/run_rows.ts";
import type { RunRecords } from "../run_records.ts";
import type { RunService } from "../run_service.ts";
import type { RunRequest } from "../run_spec.ts";
import { type Earlier, earlierRuns } from "./repeats.ts";
import type { Attendant, Scheduler } from "./scheduler.ts";

/** A tool call of an MCP client. */
export interface ClientCall {
  request: RunRequest;
  client: McpClient;
  /** Names the client's session. */
  session: string;
  /** Set when `session` is not a real session, so that `release` will never be called for it. */
  isSessionless: boolean;
  /** Whether a repeat of a call that got no answer may simply be made again. */
  isRead: boolean;
  /** Aborts when the client cancels the call. */
  cancelled: AbortSignal;
  /** Aborts once no answer can reach the client, as when it cancels or its connection drops. */
  unheard: AbortSignal;
  /** Resolves once the call is over, to what became of its answer. */
  delivery: Promise<Delivered>;
  /** Called each time a waiting run is polled. Returns whether the call should stay open. */
  staysOpen(report: RunReport): boolean | Promise<boolean>;
}

export interface Delivered {
  /** Whether the answer was written to a connection that was still open. */
  isWritten: boolean;
  /** Whether the client is still connected, which is how Touba knows that it is there. */
  isConnected: boolean;
}

/** Where a call's run stands. */
export interface Standing {
  report: RunReport;
  /** Set if an earlier call made the run and this one only collects its outcome. It is the time when the run ended. */
  replayOf?: string;
  /** Set if this call was not sent because an earlier one may have taken effect. */
  isUnknown?: boolean;
  /** What the person who rejected it said. */
  comment?: string;
}

/** The calls in this process that are waiting for one run. */
interface Attendance {
  open: Set<ClientCall>;
  /** When the latest of them came. */
  since: number;
  /** Set once one of them has been given the run's outcome. The others are then told that theirs is a replay. */
  isTold: boolean;
}

/**
 * Identical calls from one session that arrive this close together are separate calls. A later one counts as a retry.
 */
const PARALLEL_MS = 500;
/** How often a waiting call checks its deadlines. A change in the journal wakes it sooner. */
const LOOK_MS = 100;

/**
 * Finds the run for each call of an MCP client. It is a new run, unless the call repeats an earlier one whose result
 * was never delivered. A run that needs a person pauses in the journal, so it outlives the call, the client and this
 * process.
 */
export class ClientCalls {
  readonly #attendances = new Map<string, Attendance>();
  /** The answers that are being written to a client and then noted in the journal, each with its call's digest. */
  readonly #deliveries = new Map<Promise<void>, string>();
  /** The sessions that hold a call, according to the journal. */
  readonly #holding = new Set<string>();

  /** `runs` is absent where there is no journal. */
  constructor(
    private readonly service: RunService,
    readonly runs: Scheduler | undefined,
    private readonly operator: { onResult(result: RunResult): void; onFault(error: ToubaError): void },
  ) {}

  /** Throws only to refuse. */
  async make(call: ClientCall): Promise<Standing> {
    const { service, runs } = this;
    const { request, client, cancelled: signal } = call;
    if (runs && !isQuickRead(service.host, request.entry)) return await this.#attend(runs, call);
    const leavesNoRun = runs !== undefined && isServerTool(request.entry);
    const report =
      await (leavesNoRun ? service.read(request, { client, signal }) : service.start(request, { client, signal }));
    this.operator.onResult(report);
    return { report };
  }

  /** A session's client is gone, so from now on another may take over its calls. */
  async release(session: string): Promise<void> {
    if (!this.#holding.delete(session)) return;
    // A result that is on its way to the client must be noted first, or another client could collect it too.
    await Promise.all(this.#deliveries.keys());
    await this.#write(() => this.service.store.requests.release(session));
  }

  /** What was remembered for a conversation ends with it. */
  async endConversation(conversation: string): Promise<void> {
    const { remembered } = this.runs ? this.service.store : {};
    if (remembered?.has(conversation)) await this.#write(() => remembered.endConversation(conversation));
  }

  /** Resolves once the journal knows of every answer that has been written. */
  async close(): Promise<void> {
    await Promise.all(this.#deliveries.keys());
  }

  async #attend(runs: Scheduler, call: ClientCall): Promise<Standing> {
    const spec = this.service.specOf(call.request);
    // A repeat is matched by two digests. The raw inputs still match after the entry's defaults change, and the decoded
    // inputs still match if the client spells them differently.
    const digests = [...new Set([call.request.inputs?.value, spec.inputs])].map((inputs) =>
      callDigest(repeaterOf(spec), spec.entry_ref, inputs)
    );
    await Promise.all([...this.#deliveries].filter(([, digest]) => digest === digests[0]).map(([noted]) => noted));
    const { run, isNew, isForeign } = await this.#findOrStore(call, spec, digests);
    const runId = run.run_id;
    if (isForeign) return { report: runs.get(runId), isUnknown: true };

    const attendance = this.#attendances.get(runId)!;
    const sentBefore = isNew ? 0 : countSent(runs.get(runId));
    let report: RunReport | undefined;
    try {
      const attendant = this.#attendant(call, run, isNew ? spec : undefined);
      if (isNew || run.phase !== "done") runs.attendants.set(runId, attendant);
      if (isNew) runs.add(run);
      report = await follow(runs, call, runId, { isNew, attendant });
      const isCollected = !isNew && countSent(report) === sentBefore && (sentBefore > 0 || run.phase === "done");
      // A client that was thought to be gone may still be listening. The outcome then belongs to the call that took
      // over.
      const isHeld = this.service.store.requests.sessionOf(runId) === call.session;
      const isReplay = hasEnded(report) && (isCollected || attendance.isTold || !isHeld);
      attendance.isTold ||= hasEnded(report) && isHeld && !call.unheard.aborted;
      const replayOf = isReplay ? report.trace.events.at(-1)!.observed_at : undefined;
      return {
        report,
        replayOf,
        comment: rejectionComment(runs.records, report),
        isUnknown: !isNew && report.phase === "unresolved",
      };
    } finally {
      this.#leave(runId, call);
      // A read that is approved while no call is open runs only when it is repeated, so that its result is never stale.
      if (attendance.open.size === 0 && call.isRead && isServerTool(call.request.entry)) runs.attendants.delete(runId);
      const noted = this.#noteDelivery(call, runId, report).finally(() => this.#deliveries.delete(noted));
      if (report && hasEnded(report)) this.#deliveries.set(noted, digests[0]!);
    }
  }

  /** One transaction, so that two calls at once never take over the same run, in one process or in two. */
  #findOrStore(
    call: ClientCall,
    spec: RunSpec,
    digests: string[],
  ): Promise<Partial<Earlier> & { run: StoredRun; isNew: boolean }> {
    const { service, service: { store, setup } } = this;
    const { session, isRead } = call;
    if (!call.isSessionless) this.#holding.add(session);
    let taken: string | undefined;
    const giveBack = (): void => void (taken && this.#leave(taken, call));
    return store.database.transaction("process", () => {
      // The work of a transaction is done again if its commit fails.
      giveBack();
      const earlier = earlierRuns(store, { digests, session, isRead, setup }).find(({ run }) =>
        !this.#isJustTaken(run)
      );
      if (earlier) {
        if (earlier.isForeign) return { ...earlier, isNew: false };
        store.requests.hold(taken = earlier.run.run_id, session, store.ownerId);
        store.serve(earlier.run);
        this.#join(taken, call);
        return { ...earlier, isNew: false };
      }
      const run = service.accept(call.request, spec);
      const held = {
        run_id: run.run_id,
        target: targetDigest(repeaterOf(spec), spec.entry_ref),
        session,
        holder: store.ownerId,
      };
      for (const digest of digests) store.requests.remember({ digest, ...held });
      this.#join(taken = run.run_id, call);
      return { run, isNew: true };
    }).catch((thrown) => (giveBack(), Promise.reject(thrown)));
  }

  #join(runId: string, call: ClientCall): void {
    const attendance = this.#attendances.getOrInsert(runId, { open: new Set(), isTold: false, since: 0 });
    attendance.open.add(call);
    attendance.since = performance.now();
  }

  #leave(runId: string, call: ClientCall): void {
    const open = this.#attendances.get(runId)?.open;
    if (open?.delete(call) && open.size === 0) this.#attendances.delete(runId);
  }

  #isJustTaken({ run_id }: StoredRun): boolean {
    const { open, since = 0 } = this.#attendances.get(run_id) ?? {};
    return performance.now() - since < PARALLEL_MS && (open?.values().some(({ unheard }) => !unheard.aborted) ?? false);
  }

  #attendant({ request, client, cancelled, isRead }: ClientCall, run: StoredRun, spec: RunSpec | undefined): Attendant {
    const onResult = (result: RunResult): void => {
      this.operator.onResult(result);
      if (isRead || countSent(result) === 0) return;
      // This call may have overwritten what an earlier one did, so repeating that earlier one must count as a new call.
      const target = targetDigest(repeaterOf(request), run.entry_ref);
      void this.#write(() => this.service.store.requests.forgetFinished(target, run.created_at));
    };
    return { client, spec, signal: spec && cancelled, onResult };
  }

  /** A result is delivered only once it has been written to a connection that is still open. */
  async #noteDelivery(call: ClientCall, runId: string, report: RunReport | undefined): Promise<void> {
    const { store } = this.service;
    const { isWritten, isConnected } = await call.delivery;
    // The request stays on record for a write that may have taken effect or that a resume would finish, so that a
    // repeat never starts it afresh.
    const isOver = report !== undefined && hasEnded(report) && (call.isRead || report.phase === "done");
    if (isOver && isWritten) {
      await this.#write(() => {
        // The result is still owed to a call that took this one over.
        if ((store.requests.sessionOf(runId) ?? call.session) !== call.session) return;
        store.requests.forget(runId);
        if (call.isRead && report.status === "success" && isServerTool(call.request.entry)) store.eraseResult(runId);
      });
    } else if (!isConnected) await this.#write(() => store.requests.release(call.session, runId));
  }

  /**
   * Nobody waits for these writes. If one is lost, a repeat gets a replay or starts afresh, as it would after a crash.
   */
  #write(work: () => void): Promise<void> {
    return this.service.store.database.transaction("process", work, { isOwed: true })
      .catch((thrown) => this.operator.onFault(asToubaError(thrown)));
  }
}

/** Waits until the run has ended or its call can stay open no longer, and returns the run's report. */
async function follow(
  runs: Scheduler,
  call: ClientCall,
  runId: string,
  { isNew, attendant }: { isNew: boolean; attendant: Attendant },
): Promise<RunReport> {
  const settled = (): Promise<unknown> => unlessAborted(call.unheard, runs.settled(runId)).catch(() => {});
  let mayResume = !isNew;
  let [report, readAt] = [undefined as RunReport | undefined, ""];
  for await (const _ of runs.records.changes(call.unheard, LOOK_MS)) {
    await settled();
    let run = runs.summary(runId);
    const isDue = run.wake_at !== null && Date.parse(run.wake_at) <= Date.now();
    if (!call.unheard.aborted && (isDue || run.status === "interrupted" || (mayResume && run.phase === "resumable"))) {
      // An attempt that was under way when this call arrived removed the run's attendant as it ended.
      if (!runs.attendants.has(runId)) runs.attendants.set(runId, attendant);
      await runs.resume(runId).catch(unlessLostRace);
      await settled();
      run = runs.summary(runId);
    }
    // Another process may still be ending the attempt that an earlier call cancelled.
    mayResume &&= run.phase === "running";
    const version = `${run.status} ${run.updated_at}`;
    if (version !== readAt) [report, readAt] = [runs.get(runId), version];
    if (hasEnded(report!) || !await call.staysOpen(report!)) return report!;
  }
  return runs.get(runId);
}

/** An application's conversations belong to different people, so a call in one never repeats a call in another. */
function repeaterOf({ initiator, conversation }: Caller): string | undefined {
  return conversation?.startsWith("header:") ? JSON.stringify([initiator, conversation]) : initiator;
}

function rejectionComment(records: RunRecords, { run_id, reason }: RunReport): string | undefined {
  if (reason !== "human_approval_rejected") return undefined;
  const answers = records.actions(records.summary(run_id)).map(({ value }) => value as HumanDecision | undefined);
  return answers.findLast((answer) => answer?.decision === "rejected")?.comment;
}

function unlessLostRace(thrown: unknown): void {
  if (!["RunInProgress", "RunAlreadyFinished"].includes(asToubaError(thrown).code)) throw thrown;
}

/** How many times a run has had a call allowed. */
function countSent({ trace }: RunReport): number {
  return trace.events.filter(({ kind }) => kind === "tool_binding_authorized").length;
}

/** Whether an entry is a single tool that has no side effects and can never pause. */
function isQuickRead({ bound }: Host, entry: Callable): boolean {
  const { bindings, untrusted_data } = bound?.manifest.value ?? {};
  const binding = bindings?.get(entry.ref);
  if (entry.kind !== "tool" || entry.approval !== null || binding?.effect_contract?.kind !== "none") return false;
  const canWait = (each: Binding): boolean =>
    Boolean(each.approval_policy ?? each.retry ?? (untrusted_data && hasSideEffects(each)));
  return !canWait(binding) && !(binding.served && canWait(binding.served));
}

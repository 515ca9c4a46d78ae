import type { Callable, Fields } from "../../../core/air/model.ts";
import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import { documentOf } from "../../../core/json/jsonc.ts";
import type { McpClient } from "../../../core/runtime/ports/client.ts";
import type { RunReport } from "../../../core/runtime/result.ts";
import type { GivenAnswer } from "../../../host/answer.ts";
import type { Session as RunSession } from "../../../host/attempt_run.ts";
import type { RunService } from "../../../host/run_service.ts";
import type { Budgets, RunRequest } from "../../../host/run_spec.ts";
import type { Exchange } from "./exchange.ts";
import type { Operator } from "./gateway.ts";
import type { Identity } from "./session.ts";
import type { UntrustedMark } from "./untrusted_mark.ts";

/** What a client asked for, as a run takes it. */
export interface Call {
  entry: Callable;
  inputs: unknown;
  /** Whether the entry can call an MCP server, which only this process may then do. */
  reachesServer: boolean;
  identity: Identity;
  exchange: Exchange;
  client: McpClient;
  meta?: Fields;
  /** Set once an attempt at the run was made for this call. */
  wasAttempted?: true;
}

const WATCH_INTERVAL_MS = 250;

/** The runs that this process makes for its clients. It goes on with one as soon as an answer is recorded, by anyone. */
export class ServedRuns {
  readonly #attempts = new Map<string, Promise<RunReport>>();
  readonly #waiting = new Map<string, Call>();
  readonly #closing = new AbortController();
  #watcher: ReturnType<typeof setInterval> | undefined;

  constructor(
    private readonly service: RunService,
    private readonly budgets: Budgets,
    private readonly mark: UntrustedMark,
    private readonly operator: Operator,
  ) {}

  start(
    call: Call,
    { runId = crypto.randomUUID(), callDigest }: Pick<RunRequest, "runId" | "callDigest"> = {},
  ): Promise<RunReport> {
    const { entry, identity, reachesServer } = call;
    const request: RunRequest = {
      ...this.budgets,
      ...this.mark.labelsOf(identity),
      entry,
      inputs: documentOf("the arguments", call.inputs),
      meta: call.meta,
      initiator: identity.subject_ref,
      isServed: reachesServer,
      runId,
      callDigest,
    };
    return this.#attempt(call, runId, (session) => this.service.start(request, session));
  }

  answer(call: Call, runId: string, given: GivenAnswer): Promise<RunReport> {
    return this.#attempt(call, runId, (session) => this.service.answer(runId, given, session));
  }

  /** For a call that repeats an earlier one, perhaps to a process that is gone. */
  async takeUp(call: Call, runId: string): Promise<RunReport> {
    await this.#attempts.get(runId)?.catch(() => {});
    const { phase } = this.service.store.summary(runId);
    const isOrphan = phase === "waiting" && call.reachesServer && !this.service.isServedNow(runId);
    if (phase === "waiting") this.#watch(call, runId);
    if (this.#attempts.has(runId) || (phase !== "resumable" && !isOrphan)) return await this.advance(call, runId);
    return await this.#attempt(call, runId, (session) => this.service.resume(runId, session));
  }

  /** Where a run stands, once it has gone as far as its recorded answers take it. */
  async advance(call: Call, runId: string): Promise<RunReport> {
    const { service } = this;
    const underWay = this.#attempts.get(runId);
    if (underWay) return await underWay.catch(() => service.get(runId));
    if (!service.isDue(runId)) return service.get(runId);
    return await this.#attempt(call, runId, (session) => service.resume(runId, session)).catch((thrown) => {
      // Another process was quicker.
      if (["RunInProgress", "RunNotWaiting"].includes(asToubaError(thrown).code)) return service.get(runId);
      throw thrown;
    });
  }

  /** Cancels the attempts that no call waits for, and resolves when all have ended. */
  async close(): Promise<void> {
    clearInterval(this.#watcher);
    this.#closing.abort();
    await Promise.allSettled(this.#attempts.values());
  }

  #attempt(call: Call, runId: string, make: (session: RunSession) => Promise<RunReport>): Promise<RunReport> {
    const earlier = this.#attempts.get(runId);
    if (earlier) return earlier.catch(() => {}).then(() => this.#attempt(call, runId, make));
    const { exchange, client } = call;
    call.wasAttempted = true;
    const attempt = make({ serves: true, client, signal: exchange.isOpen ? exchange.signal : this.#closing.signal })
      .then((report) => {
        this.operator.onRun(report);
        if (report.phase === "waiting") this.#watch(call, runId);
        return report;
      })
      .finally(() => {
        this.#attempts.delete(runId);
      });
    this.#attempts.set(runId, attempt);
    return attempt;
  }

  #watch(call: Call, runId: string): void {
    if (this.#closing.signal.aborted) return;
    this.#waiting.set(runId, call);
    this.#watcher ??= setInterval(() => {
      for (const [runId, call] of this.#waiting) this.#look(call, runId);
      if (this.#waiting.size === 0) this.#watcher = void clearInterval(this.#watcher);
    }, WATCH_INTERVAL_MS);
  }

  #look(call: Call, runId: string): void {
    try {
      const isDue = this.service.isDue(runId);
      if (isDue || this.service.store.summary(runId).phase !== "waiting") this.#waiting.delete(runId);
      if (isDue) this.advance(call, runId).catch((thrown) => this.operator.report(asToubaError(thrown).diagnostics));
    } catch (thrown) {
      if (asToubaError(thrown).code === "RunNotFound") this.#waiting.delete(runId);
    }
  }
}

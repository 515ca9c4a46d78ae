import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import { hasEnded } from "../../../core/runtime/phase.ts";
import type { RunReport } from "../../../core/runtime/result.ts";
import { digestOf } from "../../../host/digest_of.ts";
import type { RunService } from "../../../host/run_service.ts";
import { storeSetup } from "../../../host/setup.ts";
import type { Exchange } from "./exchange.ts";
import { answerIn, type Askable, askableOf, formFor } from "./forms.ts";
import type { Operator } from "./gateway.ts";
import type { Offer } from "./offers.ts";
import { OwedResults } from "./owed_results.ts";
import type { Call, ServedRuns } from "./served_runs.ts";

export interface ToolCall extends Call {
  offer: Offer;
  exchange: Exchange;
}

/** Where a call's run stands. `isRepeat` is set when an earlier call made the run, and this one took it no further. */
export interface Standing {
  report: RunReport;
  isRepeat: boolean;
}

interface Form {
  questionId: string;
  /** Resolves when the form has come back, and the run has gone as far as that takes it. */
  settled: Promise<void>;
  withdraw: AbortController;
}

/** Under the minute that clients wait by default. */
const DEFAULT_APPROVAL_WAIT_MS = 45_000;
/** Identical calls that are this close together were both meant. A later one repeats a call that is taking long. */
const PARALLEL_MS = 500;
const POLL_MS = 100;

/**
 * Gives each tool call its run: a new one, or that of the same call made earlier, whose result is still owed.
 *
 * A run that needs a person always pauses, and a form is one more way to take it further. So it waits in the journal
 * whatever becomes of the form, the client or this process.
 */
export class Calls {
  /** The latest call that waits for each run. */
  readonly #attending = new Map<string, { exchange: Exchange; since: number }>();
  readonly #forms = new Map<string, Form>();
  #storedSetup: unknown;
  #mayWait = true;

  constructor(
    private readonly service: RunService,
    private readonly runs: ServedRuns,
    private readonly operator: Operator,
    private readonly approvalWaitMs: number | undefined,
  ) {}

  /** Throws only to refuse. */
  async make(call: ToolCall): Promise<Standing> {
    const { offer, exchange } = call;
    const { state } = this.service.host;
    if (state === undefined || (offer.isRead && !offer.canWait)) {
      return { report: await this.runs.start(call), isRepeat: false };
    }

    // Nothing is awaited between finding a run and attending it, so two calls at once never share one.
    const owed = new OwedResults(this.service.store);
    const callDigest = this.#digestOf(call, state);
    const earlier = owed.find(callDigest).find(({ run_id }) => !this.#isJustTaken(run_id));
    const runId = earlier?.run_id ?? crypto.randomUUID();
    const attendance = { exchange, since: performance.now() };
    this.#attending.set(runId, attendance);
    try {
      const first = earlier ? await this.runs.takeUp(call, runId) : await this.runs.start(call, { runId, callDigest });
      const report = await this.#waitForPeople(call, first);
      // A write that may have acted is never started afresh, and neither is one that a resume would finish.
      const isSettled = hasEnded(report) && (offer.isRead || report.phase === "done");
      if (isSettled && exchange.isHeard) await owed.settle(runId);
      return { report, isRepeat: earlier !== undefined && !call.wasAttempted };
    } finally {
      if (this.#attending.get(runId) === attendance) this.#attending.delete(runId);
    }
  }

  /** From now on a call that needs a person says so at once. */
  stopWaiting(): void {
    this.#mayWait = false;
  }

  #isJustTaken(runId: string): boolean {
    const { exchange, since = 0 } = this.#attending.get(runId) ?? {};
    return exchange?.isHeard === true && performance.now() - since < PARALLEL_MS;
  }

  async #waitForPeople(call: ToolCall, report: RunReport): Promise<RunReport> {
    const { offer, exchange } = call;
    // A call to the program's own handlers has always ended at once, and still does unless asked to stay.
    const staysOpen = offer.reachesServer || exchange.wantsProgress || this.approvalWaitMs !== undefined;
    const deadline = performance.now() + (staysOpen ? this.approvalWaitMs ?? DEFAULT_APPROVAL_WAIT_MS : 0);
    const shown = new Set<string>();
    while (!hasEnded(report) && exchange.isHeard && this.#mayWait) {
      const question = askableOf(report, exchange);
      const form = question && !shown.has(question.id) ? this.#show(call, report.run_id, question) : undefined;
      if (question) shown.add(question.id);
      // Under the stateless revision no request is open while a form is.
      if (form && (!staysOpen || exchange.isStateless)) await form.settled;
      else if (performance.now() >= deadline) break;
      else await new Promise((resume) => setTimeout(resume, POLL_MS));
      report = await this.runs.advance(call, report.run_id);
    }
    if (hasEnded(report)) this.#forms.get(report.run_id)?.withdraw.abort();
    return report;
  }

  /** A form outlives the wait of the call that showed it, so a repeat shows no second one. */
  #show(call: ToolCall, runId: string, question: Askable): Form {
    const { exchange, offer } = call;
    const standing = this.#forms.get(runId);
    if (standing?.questionId === question.id && !exchange.isStateless) return standing;
    standing?.withdraw.abort();
    const withdraw = new AbortController();
    const settled = exchange.ask("elicitation/create", formFor(question, offer.listing.name), withdraw.signal)
      .then((returned) => answerIn(returned, question, exchange.session.identity), () => undefined)
      .then((given) => given && this.runs.answer(call, runId, given))
      .then(() => {}, (thrown) => this.operator.report(asToubaError(thrown).diagnostics))
      .finally(() => this.#forms.get(runId) === form && this.#forms.delete(runId));
    const form: Form = { questionId: question.id, settled, withdraw };
    this.#forms.set(runId, form);
    return form;
  }

  /** What makes two calls the same. Profiles share a journal, so the files count too. Journals hold these digests. */
  #digestOf({ entry, inputs, identity }: ToolCall, state: string): string {
    const { setup, airDigest } = this.service.host;
    this.#storedSetup ??= storeSetup(setup, state);
    return digestOf(airDigest, this.#storedSetup, identity.subject_ref, entry.ref, inputs);
  }
}

import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import type { RunReport } from "../../../core/runtime/result.ts";
import type { Scheduler } from "../../../host/scheduler/scheduler.ts";
import type { Exchange } from "./exchange.ts";
import { answerIn, type Askable, askableOf, elicitationFor } from "./elicitations.ts";
import type { GatewayOptions } from "./operator.ts";

interface OpenElicitation {
  questionId: string;
  sessionId: string;
  /** Resolves when the client has responded and its answer is recorded. */
  settled: Promise<void>;
  withdraw: AbortController;
}

/** A little under the minute that clients wait by default. */
const DEFAULT_APPROVAL_WAIT_MS = 45_000;

/** Keeps a call open while its run waits for a person, and prompts the client's own user where that is allowed. */
export class People {
  /** The open elicitations, by run id. */
  readonly #elicitations = new Map<string, OpenElicitation>();
  #mayWait = true;

  constructor(private readonly runs: Scheduler | undefined, private readonly options: GatewayOptions) {}

  /** From now on, a call that needs a person returns as pending at once. */
  stopWaiting(): void {
    this.#mayWait = false;
  }

  /** The `staysOpen` of one call. `name` is what the client called. */
  waitFor(exchange: Exchange, name: string): (report: RunReport) => Promise<boolean> {
    const shown = new Set<string>();
    let deadline: number | undefined;
    return async (report) => {
      if (!this.#mayWait) return false;
      deadline ??= performance.now() + (this.options.approvalWaitMs ?? DEFAULT_APPROVAL_WAIT_MS);
      const question = askableOf(report, exchange);
      if (question && !shown.has(question.id)) {
        shown.add(question.id);
        const elicitation = this.#show(exchange, name, report.run_id, question);
        // Under the stateless revision no request is open during an elicitation, so there is no timeout to stay under.
        if (exchange.isStateless) return await elicitation.settled.then(() => true);
      }
      return performance.now() < deadline;
    };
  }

  /** A run that has ended needs no answer. */
  withdraw(runId: string): void {
    this.#elicitations.get(runId)?.withdraw.abort();
  }

  /** An elicitation outlives the call that showed it, so a repeat in the same session does not show a second one. */
  #show(exchange: Exchange, name: string, runId: string, question: Askable): OpenElicitation {
    const standing = this.#elicitations.get(runId);
    if (standing?.questionId === question.id && standing.sessionId === exchange.sessionId && !exchange.isStateless) {
      return standing;
    }
    standing?.withdraw.abort();
    const withdraw = new AbortController();
    const settled = elicitationFor(
      question,
      name,
      exchange.session.identity,
      async () => await this.options.consoleLink?.(runId),
    )
      .then((params) => exchange.ask("elicitation/create", params, withdraw.signal))
      .then((returned) => answerIn(returned, question, exchange.session.identity), () => undefined)
      .then((given) => given && this.runs!.answer(runId, given))
      .catch((thrown) => this.options.operator.report(asToubaError(thrown).diagnostics))
      .finally(() => this.#elicitations.get(runId) === elicitation && this.#elicitations.delete(runId));
    const elicitation: OpenElicitation = { questionId: question.id, sessionId: exchange.sessionId, settled, withdraw };
    this.#elicitations.set(runId, elicitation);
    return elicitation;
  }
}

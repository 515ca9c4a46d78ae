import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import type { RunReport } from "../../../core/runtime/result.ts";
import type { Scheduler } from "../../../host/scheduler/scheduler.ts";
import type { Exchange } from "./exchange.ts";
import { answerIn, type Askable, askableOf, formFor } from "./forms.ts";
import type { GatewayOptions } from "./operator.ts";

interface Form {
  questionId: string;
  sessionId: string;
  /** Resolves when the form has come back, and its answer is recorded. */
  settled: Promise<void>;
  withdraw: AbortController;
}

/** Under the minute that clients wait by default. */
const DEFAULT_APPROVAL_WAIT_MS = 45_000;

/** Keeps a call open while its run waits for a person, and asks the client's own user where it may. */
export class People {
  /** By the id of their run. */
  readonly #forms = new Map<string, Form>();
  #mayWait = true;

  constructor(private readonly runs: Scheduler | undefined, private readonly options: GatewayOptions) {}

  /** From now on a call that needs a person says so at once. */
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
        const form = this.#show(exchange, name, report.run_id, question);
        // Under the stateless revision no request is open while a form is.
        if (exchange.isStateless) return await form.settled.then(() => true);
      }
      return performance.now() < deadline;
    };
  }

  /** A run that has ended needs no answer. */
  withdraw(runId: string): void {
    this.#forms.get(runId)?.withdraw.abort();
  }

  /** A form outlives the wait of the call that showed it, so a repeat in the same session shows no second one. */
  #show(exchange: Exchange, name: string, runId: string, question: Askable): Form {
    const standing = this.#forms.get(runId);
    if (standing?.questionId === question.id && standing.sessionId === exchange.sessionId && !exchange.isStateless) {
      return standing;
    }
    standing?.withdraw.abort();
    const withdraw = new AbortController();
    const settled = formFor(
      question,
      name,
      exchange.session.identity,
      async () => await this.options.consoleLink?.(runId),
    )
      .then((form) => exchange.ask("elicitation/create", form, withdraw.signal))
      .then((returned) => answerIn(returned, question, exchange.session.identity), () => undefined)
      .then((given) => given && this.runs!.answer(runId, given))
      .catch((thrown) => this.options.operator.report(asToubaError(thrown).diagnostics))
      .finally(() => this.#forms.get(runId) === form && this.#forms.delete(runId));
    const form: Form = { questionId: question.id, sessionId: exchange.sessionId, settled, withdraw };
    this.#forms.set(runId, form);
    return form;
  }
}

import type { WorkflowState, WorkflowStep } from "./protocol.ts";

/** A call that the gate let through to a fake. */
export interface ToolCall {
  tool: string;
  arguments: Record<string, unknown>;
}

/** Who decides an approval. `id` is needed only when several are open. */
export interface Signer {
  as?: string;
  role?: string | string[];
  comment?: string;
  id?: string;
}

const UNIT_MS = { days: 86_400_000, hours: 3_600_000, minutes: 60_000, seconds: 1000, ms: 1 };

export type Duration = Partial<Record<keyof typeof UNIT_MS, number>>;

/**
 * A run under test, as it stands after its last step. Each method continues the run until it ends or waits again, and
 * rejects with Touba's error `code` if the step is refused.
 */
export class WorkflowRun {
  /** Every call that reached a fake, in order. One that the gate refused is not here. */
  readonly calls: ToolCall[];
  readonly #step: (step: WorkflowStep) => Promise<WorkflowState>;
  #state: WorkflowState;

  constructor(state: WorkflowState, calls: ToolCall[], step: (step: WorkflowStep) => Promise<WorkflowState>) {
    this.calls = calls;
    this.#state = state;
    this.#step = step;
  }

  get status(): WorkflowState["status"] {
    return this.#state.status;
  }

  /** `waiting`, `unresolved`, `resumable` or `done`. */
  get phase(): string {
    return this.#state.phase;
  }

  /** `completed`, an error's code, or why the run stopped. */
  get reason(): string {
    return this.#state.reason;
  }

  /** What the run gave. Unless it has succeeded this throws, and says why it has not. */
  // deno-lint-ignore no-explicit-any -- a test may look into the value freely
  get result(): any {
    const { status, reason, result, errors: [error] } = this.#state;
    if (status === "success") return result;
    throw new Error(`the run has no result: ${reason}${error ? `: ${error.message}\n  help: ${error.help}` : ""}`);
  }

  get errors(): WorkflowState["errors"] {
    return this.#state.errors;
  }

  /** The text of each `show`. */
  get messages(): string[] {
    return this.#state.messages.map(({ text }) => text);
  }

  /** The approvals that are open. For a tool's own policy, `context` is the call's arguments. */
  get approvals(): WorkflowState["pending_approvals"] {
    return this.#state.pending_approvals;
  }

  /** Each `ask` that is open. */
  get questions(): WorkflowState["pending_interactions"] {
    return this.#state.pending_interactions;
  }

  /** The events of the trace. */
  get events(): WorkflowState["trace"]["events"] {
    return this.#state.trace.events;
  }

  get now(): Date {
    return new Date(this.#state.now);
  }

  approve(signer: Signer = {}): Promise<void> {
    return this.#decide("approved", signer);
  }

  reject(signer: Signer = {}): Promise<void> {
    return this.#decide("rejected", signer);
  }

  answer(text: string, { id }: { id?: string } = {}): Promise<void> {
    return this.#take({ kind: "answer", id, text });
  }

  /** Says what became of an effect whose outcome was unknown. */
  resolve(resolution: (WorkflowStep & { kind: "resolve" })["resolution"], { id }: { id?: string } = {}): Promise<void> {
    return this.#take({ kind: "resolve", id, resolution });
  }

  /** Retries the call in which the run failed. */
  retry(): Promise<void> {
    return this.#take({ kind: "retry" });
  }

  /** Moves the clock on, stopping at each wait that ends and each approval that expires on the way. */
  async advance(duration: Duration): Promise<void> {
    const parts = Object.entries(duration).map(([unit, count]) => UNIT_MS[unit as keyof Duration] * count);
    if (parts.length === 0 || !parts.every((ms) => Number.isFinite(ms) && ms >= 0)) {
      throw new TypeError(`advance takes a duration such as { days: 3 }, in ${Object.keys(UNIT_MS).join(", ")}`);
    }
    await this.#take({ kind: "advance", ms: Math.round(parts.reduce((sum, ms) => sum + ms)) });
  }

  #decide(decision: "approved" | "rejected", { as: by, role = [], comment, id }: Signer): Promise<void> {
    return this.#take({ kind: "decide", id, decision, by, roles: [role].flat(), comment });
  }

  async #take(step: WorkflowStep): Promise<void> {
    this.#state = await this.#step(step);
  }
}

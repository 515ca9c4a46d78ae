import type { Tool } from "../../core/air/model.ts";
import type { Binding } from "../../core/authority/manifest/manifest.ts";
import type { Fence } from "../../core/authority/grants/permissions.ts";
import { asToubaError } from "../../core/errors/as_touba_error.ts";
import type { ToubaError } from "../../core/errors/touba_error.ts";
import { countValues } from "../../core/json/count_values.ts";
import { MAX_VALUE_ITEMS } from "../../core/limits.ts";
import type { Dispatch, Handlers, Reply, Reservation } from "../../core/runtime/ports/handlers.ts";
import { explainDenial, explainEnding, invalidJson, tooManyValues } from "./explain_ending.ts";
import { handlerEntry } from "../sandbox/handler_entry.ts";
import { type Ending, HandlerProcess } from "./handler_process.ts";
import { type Bound, planFence, type Site } from "../sandbox/plan_fence.ts";
import { Pool, type Turn } from "./pool.ts";

/** A line of `--handler-diagnostics`: where a handler failed, and none of its words. */
export interface HandlerDiagnostic {
  run_id: string;
  call_id: string;
  tool_ref: string;
  /** The code of the failure. */
  reason: string;
  error_class?: string;
  /** The file in `handler.args` that `line` and `column` are in. */
  handler_arg_index?: number;
  line?: number;
  column?: number;
  /** The handler's report was malformed or too long, and some of it was dropped. */
  incomplete?: true;
}

export interface ProcessHandlersOptions extends Site {
  onDiagnostic?: (diagnostic: HandlerDiagnostic) => void;
}

const decoder = new TextDecoder("utf-8", { fatal: true });

/** A binding that has passed its checks, for tools that declare the same needs. */
interface Admitted {
  fences: Fence[];
  pool: Pool;
}

/** Runs each call in a process of the binding's, behind its fences. Any number of runs may share one. */
export class ProcessHandlers implements Handlers {
  readonly #options: ProcessHandlersOptions;
  /** A run on an older program has a tool of the same name, which may need another fence or other secrets. */
  readonly #byNeeds = new Map<string, Admitted>();
  readonly #byTool = new WeakMap<Tool, Admitted>();
  #isClosed = false;

  constructor(options: ProcessHandlersOptions) {
    this.#options = options;
  }

  admit(tool: Tool, binding: Binding): Fence[] {
    return this.#admit(tool, binding).fences;
  }

  reserve(call: Dispatch): Reservation | Promise<Reservation> {
    let pool: Pool;
    try {
      pool = this.#admit(call.tool, call.binding).pool;
    } catch (thrown) {
      return this.#nothing({ kind: "refused", error: asToubaError(thrown) });
    }
    if (this.#isClosed) return this.#nothing({ kind: "cancelled" });
    const reservation = (turn: Turn): Reservation => ({
      dispatch: (call) => this.#send(pool, turn, call),
      release: () => pool.release(turn),
    });
    const turn = pool.take(call.secrets, call.signal);
    return turn instanceof Promise ? turn.then(reservation) : reservation(turn);
  }

  /** Ends every process, and resolves when they are gone. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#byNeeds.values()].map(({ pool }) => pool.close()));
  }

  /** A refusal is not remembered, since a missing file may be there for the next call. Each start checks again. */
  #admit(tool: Tool, binding: Binding): Admitted {
    if (!this.#byTool.has(tool)) {
      const needs = JSON.stringify([tool.ref, tool.requires, tool.secrets, tool.memories]);
      const bound = this.#bind(tool, binding);
      const admitted = this.#byNeeds.get(needs) ?? { fences: planFence(bound).fences, pool: new Pool(bound) };
      this.#byNeeds.set(needs, admitted);
      this.#byTool.set(tool, admitted);
    }
    return this.#byTool.get(tool)!;
  }

  #bind(tool: Tool, binding: Binding): Bound {
    return { ...this.#options, tool, binding };
  }

  #nothing(ending: Ending): Reservation {
    return { dispatch: (call) => Promise.resolve(this.#unsent(call, ending)), release(): void {} };
  }

  async #send(pool: Pool, reserved: Turn, call: Dispatch): Promise<Reply> {
    const isReady = reserved instanceof HandlerProcess && reserved.canServe(call.secrets);
    const turn = isReady ? reserved : await pool.processFor(reserved, call.signal);
    if (!(turn instanceof HandlerProcess)) return this.#unsent(call, turn);
    if (call.signal.aborted) {
      pool.release(turn);
      return this.#unsent(call, { kind: "cancelled" });
    }
    const ending = await turn.call(call);
    pool.release(turn);
    return this.#replyTo(call, ending);
  }

  #unsent(call: Dispatch, ending: Ending): Reply {
    const bound = this.#bind(call.tool, call.binding);
    return this.#fail(call, "unsent", explainDenial(bound, ending) ?? explainEnding(bound, ending, false), ending);
  }

  #replyTo(call: Dispatch, ending: Ending): Reply {
    const bound = (): Bound => this.#bind(call.tool, call.binding);
    const denial = ending.fault && explainDenial(bound(), ending);
    if (denial) return this.#fail(call, "lost", denial, ending);
    if (ending.kind !== "response") {
      const error = explainEnding(bound(), ending, true);
      // A module whose import is missing never begins to run.
      return this.#fail(call, error.code === "ToolHandlerSdkMissing" ? "unsent" : "lost", error, ending);
    }
    let response: unknown;
    try {
      const text = decoder.decode(ending.bytes);
      // Parsed, a text of many small values takes dozens of times its size.
      if (text.length > MAX_VALUE_ITEMS && countValues(text) > MAX_VALUE_ITEMS) {
        return this.#fail(call, "lost", tooManyValues(bound()), ending);
      }
      response = JSON.parse(text);
    } catch {
      return this.#fail(call, "lost", invalidJson(bound(), ending.bytes.every((byte) => byte <= 32)), ending);
    }
    if (ending.fault) this.#diagnose(call, "UnhandledHandlerError", ending);
    return { kind: "answered", response };
  }

  #fail(call: Dispatch, kind: "unsent" | "lost", error: ToubaError, ending: Ending): Reply {
    if (ending.kind !== "cancelled") this.#diagnose(call, error.code, ending);
    return { kind, error };
  }

  #diagnose({ request, binding }: Dispatch, reason: string, ending: Ending): void {
    const { manifest, onDiagnostic } = this.#options;
    if (!onDiagnostic) return;
    const { error_class, line, column, incomplete } = ending.fault ?? {};
    const index = handlerEntry(manifest, binding)?.argIndex ?? -1;
    onDiagnostic({
      run_id: request.execution_context.run_id,
      call_id: request.call_id,
      tool_ref: request.tool_ref,
      reason,
      ...error_class && { error_class },
      ...line && column && index >= 0 && { handler_arg_index: index, line, column },
      ...incomplete && { incomplete },
    });
  }
}

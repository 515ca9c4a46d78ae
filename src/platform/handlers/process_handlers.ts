import type { Tool } from "../../core/air/model.ts";
import { type Layer, needsOf, remoteUrlOf } from "../../core/authority/grants/permissions.ts";
import type { Binding, Manifest } from "../../core/authority/manifest/manifest.ts";
import { serverOf } from "../../core/authority/servers/server_refs.ts";
import { asToubaError } from "../../core/errors/as_touba_error.ts";
import type { ToubaError } from "../../core/errors/touba_error.ts";
import { countValues } from "../../core/json/count_values.ts";
import { isObject } from "../../core/json/is_object.ts";
import { MAX_VALUE_ITEMS } from "../../core/limits.ts";
import type { Dispatch, Handlers, Reply, Reservation } from "../../core/runtime/ports/handlers.ts";
import { handlerEntry } from "../sandbox/handler_entry.ts";
import { type Bound, type LaunchContext, planSandbox } from "../sandbox/plan_sandbox.ts";
import { describeDenial, findDenial } from "./explain_denial.ts";
import { explainDenial, explainEnding, invalidJson, saidIn, tooManyValues } from "./explain_ending.ts";
import { HandlerGroup, type Turn } from "./handler_group.ts";
import { HandlerProcess, type ProcessOutcome } from "./handler_process.ts";
import { launchKey, needsKey } from "./launch_key.ts";
import { Pool, type PoolLimits } from "./pool.ts";

/** A line of `--handler-diagnostics`. It says where a handler failed, and holds none of the handler's own text. */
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

export interface ProcessHandlersOptions extends Omit<LaunchContext, "manifest"> {
  poolLimits?: Partial<PoolLimits>;
  onDiagnostic?: (diagnostic: HandlerDiagnostic) => void;
}

const decoder = new TextDecoder("utf-8", { fatal: true });

/** A tool's binding that has passed its checks. */
export interface CheckedBinding {
  bound: Bound;
  layers: Layer[];
  launchKey: string;
  /** Equal for the calls that may share a process, if they also have one caller. */
  processKey: string;
}

/** Runs each call in a process of the binding's, in its sandbox. Any number of runs may share one. */
export class ProcessHandlers implements Handlers {
  readonly pool: Pool;
  readonly #options: ProcessHandlersOptions;
  readonly #admitted = new WeakMap<Binding, WeakMap<Tool, CheckedBinding>>();
  readonly #groups = new Map<string, HandlerGroup>();
  #isClosed = false;

  constructor(options: ProcessHandlersOptions) {
    this.#options = options;
    this.pool = new Pool(options.poolLimits);
  }

  admit(tool: Tool, binding: Binding, manifest: Manifest): Layer[] {
    return this.admitted({ tool, binding, manifest }).layers;
  }

  /** A refusal is not remembered, since a missing file may be there for the next call. Each start checks again. */
  admitted({ tool, binding, manifest }: Pick<Bound, "tool" | "binding" | "manifest">): CheckedBinding {
    const known = this.#admitted.get(binding)?.get(tool);
    if (known) return known;
    const bound = this.#bind({ tool, binding, manifest });
    const key = launchKey(manifest, tool.ref, binding);
    // A server of the manifest is started with all that it is granted, whichever tool asks.
    const needs = needsKey(serverOf(binding) === undefined ? tool : needsOf(binding));
    const layers = remoteUrlOf(binding) ? [] : planSandbox(bound).layers;
    const admitted = { bound, layers, launchKey: key, processKey: key + needs };
    this.#admitted.set(binding, (this.#admitted.get(binding) ?? new WeakMap()).set(tool, admitted));
    return admitted;
  }

  /** A group whose processes are still ending is dropped at the next change. */
  retain(manifest: Manifest): void {
    const keys = new Set(manifest.value.bindings.entries().map(([ref, binding]) => launchKey(manifest, ref, binding)));
    this.pool.retain(keys);
    for (const [key, group] of this.#groups) {
      if (!group.isSpent(keys)) continue;
      this.#groups.delete(key);
      void group.close();
    }
  }

  get groupCount(): number {
    return this.#groups.size;
  }

  reserve(call: Dispatch): Reservation | Promise<Reservation> {
    let admitted: CheckedBinding;
    try {
      admitted = this.admitted(call);
    } catch (thrown) {
      return this.#nothing({ kind: "refused", error: asToubaError(thrown) });
    }
    if (this.#isClosed || call.signal.aborted) return this.#nothing({ kind: "cancelled" });
    const identity = this.#identityOf(call);
    const bound = identity === undefined ? admitted.bound : { ...admitted.bound, identity };
    const group = this.#groupFor({ ...admitted, bound });
    const reservation = (turn: Turn): Reservation => ({
      dispatch: (call) => this.#send(group, turn, call),
      release: () => group.release(turn),
    });
    const turn = group.take(bound, call.secrets, call.signal);
    return turn instanceof Promise ? turn.then(reservation) : reservation(turn);
  }

  /** Ends every process, and resolves when they are gone. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#groups.values()].map((group) => group.close()));
  }

  /** Ends the processes that serve one identity alone. */
  async endFor(identity: string): Promise<void> {
    const own = [...this.#groups].filter(([, group]) => group.identity === identity);
    for (const [key] of own) this.#groups.delete(key);
    await Promise.all(own.map(([, group]) => group.close()));
  }

  /**
   * A process belongs to one identity if it is kept alive, and so remembers its calls, or if it holds that identity's
   * key.
   */
  #identityOf({ tool, binding: { handler }, caller }: Dispatch): string | undefined {
    const isOwn = (handler.kind === "process" && handler.keep_alive) ||
      tool.secrets.some((handle) => this.#options.secrets.isPerIdentity?.(handle));
    return isOwn ? caller.initiator ?? "" : undefined;
  }

  #groupFor({ bound, launchKey, processKey }: CheckedBinding): HandlerGroup {
    const key = processKey + (bound.identity ?? "");
    const known = this.#groups.get(key);
    if (known) return known;
    const group = new HandlerGroup(bound, this.pool, launchKey);
    this.#groups.set(key, group);
    return group;
  }

  #bind({ tool, binding, manifest }: Pick<Bound, "tool" | "binding" | "manifest">): Bound {
    return { ...this.#options, tool, binding, manifest };
  }

  #nothing(ending: ProcessOutcome): Reservation {
    return { dispatch: (call) => Promise.resolve(this.#unsent(call, ending)), release(): void {} };
  }

  async #send(group: HandlerGroup, reserved: Turn, call: Dispatch): Promise<Reply> {
    const isReady = reserved instanceof HandlerProcess && reserved.canServe(call.secrets);
    const turn = isReady ? reserved : await group.processFor(reserved, call.signal);
    if (!(turn instanceof HandlerProcess)) return this.#unsent(call, turn);
    if (call.signal.aborted) {
      group.release(turn);
      return this.#unsent(call, { kind: "cancelled" });
    }
    const ending = await turn.call(call);
    group.release(turn);
    return this.#replyTo(call, ending);
  }

  #unsent(call: Dispatch, ending: ProcessOutcome): Reply {
    const bound = this.#bind(call);
    return this.#fail(call, "unsent", explainDenial(bound, ending) ?? explainEnding(bound, ending, false), ending);
  }

  #replyTo(call: Dispatch, ending: ProcessOutcome): Reply {
    const bound = (): Bound => this.#bind(call);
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
    if (isObject(response) && isObject(response.error) && typeof response.error.message === "string") {
      const found = findDenial(bound(), `${saidIn(ending)}\n${response.error.message}`);
      if (found) response.error.message += ` (${describeDenial(found)})`;
    }
    return { kind: "answered", response };
  }

  #fail(call: Dispatch, kind: "unsent" | "lost", error: ToubaError, ending: ProcessOutcome): Reply {
    if (ending.kind !== "cancelled") this.#diagnose(call, error.code, ending);
    return { kind, error };
  }

  #diagnose({ request, binding, manifest }: Dispatch, reason: string, ending: ProcessOutcome): void {
    const { onDiagnostic } = this.#options;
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

import { KEEP_ALIVE_VARIABLE, MARKER_VARIABLE } from "../../../sdk/frames.ts";
import { effectivePermissions, layersOf } from "../../core/authority/grants/permissions.ts";
import { asToubaError } from "../../core/errors/as_touba_error.ts";
import type { ToubaError } from "../../core/errors/touba_error.ts";
import type { Dispatch } from "../../core/runtime/ports/handlers.ts";
import { Deadline } from "../sandbox/deadline.ts";
import type { Bound } from "../sandbox/plan_sandbox.ts";
import type { ExitStatus } from "../sandbox/process_group.ts";
import { BoundProcess } from "./bound_process.ts";
import { OutputReader } from "./output_reader.ts";
import { type CheckedFault, readFault, readLoadFault } from "./read_fault.ts";

/** The outcome of a process's start, or of a call. */
export type ProcessOutcome =
  /** `stderr` is the tail of the process's stderr, with no secrets masked. */
  & { fault?: CheckedFault; stderr?: string }
  & (
    | { kind: "response"; bytes: Uint8Array }
    | { kind: "exited"; status: ExitStatus }
    | { kind: "timeout" | "too_large" | "cancelled" }
    | { kind: "never_ready"; waitedMs: number }
    | { kind: "refused"; error: ToubaError }
  );

/** A start is allowed at least this long, so that a busy machine is not taken for a slow handler. */
const MIN_START_TIMEOUT_MS = 10_000;
/** How long to wait after unframed output passes the limit, in case it is only an SDK handler's logging. */
const NOISE_TIMEOUT_MS = 1000;
const LOG_DELAY_MS = 2;

/** How much of stderr is kept, to find the cause of a failure in. */
const RECENT_LENGTH = 4096;

/** One running handler, which serves one call at a time. */
export class HandlerProcess {
  /** Resolves to nothing when a call can be sent, or to what prevented that. */
  readonly started: Promise<ProcessOutcome | undefined>;
  /** Resolves when the process has ended and its pipes are closed. */
  readonly closed: Promise<void>;

  readonly #process: BoundProcess;
  readonly #keepAlive: boolean;
  readonly #timeoutMs: number;
  #waiter: ((ending?: ProcessOutcome) => void) | undefined;
  #phase: "starting" | "idle" | "calling" = "starting";
  /** Set once the process is of no more use. */
  #ending: ProcessOutcome | undefined;
  #fault: CheckedFault | undefined;
  #hasSaidReady = false;
  #stderr = "";
  #startDeadline: Deadline | undefined;
  #callDeadline: Deadline | undefined;
  #noiseDeadline: ReturnType<typeof setTimeout> | undefined;

  /** Throws when nothing can be started. */
  static async start(bound: Bound, secrets: Record<string, string>): Promise<HandlerProcess> {
    const { handler } = bound.binding;
    const keepAlive = handler.kind === "process" && handler.keep_alive;
    const marker = crypto.randomUUID().slice(-12);
    const variables = { [MARKER_VARIABLE]: marker, ...keepAlive && { [KEEP_ALIVE_VARIABLE]: "1" } };
    return new HandlerProcess(bound, await BoundProcess.start(bound, secrets, { variables }), marker, keepAlive);
  }

  private constructor(bound: Bound, process: BoundProcess, marker: string, keepAlive: boolean) {
    const { tool, binding } = bound;
    this.#process = process;
    this.#keepAlive = keepAlive;
    this.#timeoutMs = binding.timeout_ms;

    const loaded = new Promise<ProcessOutcome | undefined>((resolve) => this.#waiter = resolve);
    this.started = loaded.then((failure) => failure ?? this.#checkStart());
    const waitedMs = Math.max(MIN_START_TIMEOUT_MS, binding.timeout_ms);
    const isSupervised = layersOf(binding).includes("permissions");
    // Only these processes announce their start. Any other is ready as soon as it is spawned.
    if (keepAlive || isSupervised) {
      this.#startDeadline = new Deadline(waitedMs, () => this.#expire({ kind: "never_ready", waitedMs }));
    } else this.#settle();

    const output = new OutputReader(marker, binding.max_payload_bytes, {
      started: () => this.#phase === "starting" && !keepAlive && this.#settle(),
      ready: () => this.#onReady(),
      response: (bytes) => this.#onResponse(bytes),
      fault: (bytes) => this.#fault = readFault(bytes, bound),
      refused(host): void {
        const hasNetwork = effectivePermissions(tool, binding).opened.includes("network_hosts");
        if (isSupervised) process.refusals.report({ host, reason: hasNetwork ? "not_listed" : "no_grant" });
      },
      noise: process.log && ((bytes) => process.log!.write("stdout", bytes)),
      overflow: () => this.stop({ kind: "too_large" }),
      plainOverflow: () => this.#onPlainOverflow(),
    });
    this.closed = this.#watch(output, bound);
  }

  get isUsable(): boolean {
    return this.#ending === undefined;
  }

  canServe(secrets: Record<string, string>): boolean {
    return this.isUsable && this.#process.isFit(secrets);
  }

  /** Unless the outcome is a response, the process has already exited when this resolves. */
  call({ tool, request, signal, onRefusedHost, askAboutHost }: Dispatch): Promise<ProcessOutcome> {
    const { log, pipes, refusals } = this.#process;
    log?.attribute(tool.ref, request.execution_context.run_id);
    const stopListening = refusals.listen(onRefusedHost, askAboutHost);
    if (this.#ending) return this.closed.then(() => this.#ending!).finally(stopListening);
    return new Promise((resolve) => {
      const cancel = (): void => this.stop({ kind: "cancelled" });
      this.#phase = "calling";
      this.#waiter = (ending) => {
        signal.removeEventListener("abort", cancel);
        stopListening();
        // What it wrote to stderr before its response may be read after it, and belongs to this call.
        if (log) setTimeout(() => resolve(ending!), LOG_DELAY_MS);
        else resolve(ending!);
      };
      pipes.write(`${JSON.stringify(request)}\n`);
      if (!this.#keepAlive) pipes.endInput();
      signal.addEventListener("abort", cancel);
      this.#timeCall();
    });
  }

  stop(ending: ProcessOutcome = { kind: "cancelled" }): void {
    if (this.#ending) return;
    this.#ending = ending;
    if (this.#phase === "calling" && ending.kind !== "response") void this.#process.terminate();
    else this.#process.kill();
  }

  /**
   * A kept-alive process keeps whatever code it loaded, even if a changed file is then restored, so check the lock now.
   */
  async #checkStart(): Promise<ProcessOutcome | undefined> {
    if (!this.#keepAlive) return undefined;
    try {
      await this.#process.checkCode();
    } catch (thrown) {
      this.stop({ kind: "refused", error: asToubaError(thrown) });
    }
    return this.#ending;
  }

  #timeCall(): void {
    if (this.#callDeadline) return this.#callDeadline.restart();
    this.#callDeadline = new Deadline(
      this.#timeoutMs,
      () => this.#phase === "calling" && this.#expire({ kind: "timeout" }),
    );
  }

  #expire(ending: ProcessOutcome): void {
    this.stop(this.#noiseDeadline ? { kind: "too_large" } : ending);
  }

  #settle(ending?: ProcessOutcome): void {
    this.#startDeadline?.clear();
    const waiter = this.#waiter;
    this.#waiter = undefined;
    this.#phase = "idle";
    waiter?.(ending && { ...ending, fault: this.#fault, stderr: this.#stderr });
    if (ending?.kind === "response") [this.#fault, this.#stderr] = [undefined, ""];
  }

  #onReady(): void {
    if (this.#hasSaidReady || this.#ending) return;
    this.#hasSaidReady = true;
    clearTimeout(this.#noiseDeadline);
    this.#noiseDeadline = undefined;
    if (this.#phase === "starting") this.#settle();
    // The time so far went to loading the handler, so the call's timeout starts again.
    else if (this.#phase === "calling") this.#timeCall();
  }

  #onResponse(bytes: Uint8Array): void {
    if (this.#ending) return;
    // A response that nobody asked for would be taken for that of the next call.
    if (this.#phase !== "calling") return this.stop();
    if (!this.#keepAlive) return this.stop({ kind: "response", bytes });
    this.#settle({ kind: "response", bytes });
  }

  #onPlainOverflow(): void {
    if (!this.#keepAlive) this.#noiseDeadline = setTimeout(() => this.stop({ kind: "too_large" }), NOISE_TIMEOUT_MS);
  }

  async #watch(output: OutputReader, bound: Bound): Promise<void> {
    let loadFault: CheckedFault | undefined;
    const drained = this.#process.drain({
      stdout: (chunk) => output.push(chunk),
      stderr: (chunk) => {
        this.#process.log?.write("stderr", chunk);
        this.#stderr = this.#stderr.slice(-RECENT_LENGTH) + new TextDecoder().decode(chunk);
        if (this.#hasSaidReady || loadFault?.sdk_missing) return;
        loadFault = readLoadFault(this.#stderr, bound) ?? loadFault;
      },
    });

    const status = await this.#process.exited;
    for (const deadline of [this.#startDeadline, this.#callDeadline]) deadline?.clear();
    if (this.#phase === "idle" && this.#keepAlive) this.#ending ??= { kind: "exited", status };
    await drained;

    // If the handler went on to succeed or to get ready, a missing import was not what stopped it.
    if (!status.success && !this.#hasSaidReady) this.#fault ??= loadFault;
    const plain = output.takePlain();
    this.#ending ??= this.#endingOf(status, plain);
    if (plain && this.#ending.kind !== "response") this.#process.log?.write("stdout", plain);
    this.#process.log?.flush();
    this.#callDeadline?.clear();
    clearTimeout(this.#noiseDeadline);
    this.#settle(this.#ending);
  }

  #endingOf(status: Deno.CommandStatus, plain: Uint8Array | undefined): ProcessOutcome {
    if (this.#keepAlive || this.#phase === "starting") return { kind: "exited", status };
    if (!plain) return { kind: "too_large" };
    return status.success ? { kind: "response", bytes: plain } : { kind: "exited", status };
  }
}

import { denoPlatform } from "./deno_platform.ts";
import { endWithTouba } from "./end_with_touba.ts";
import { describeFault, type Fault } from "./fault.ts";
import {
  ENTRY_VARIABLE,
  FRAME,
  type FrameKind,
  KEEP_ALIVE_VARIABLE,
  LOGS_VARIABLE,
  MARKER_VARIABLE,
  PARENT_VARIABLE,
  writeFrame,
} from "./frames.ts";
import { ToubaHandlerError } from "./handler_error.ts";
import { invoke } from "./invoke.ts";
import { nodePlatform } from "./node_platform.ts";
import type { Platform } from "./platform.ts";
import { publicFailure } from "./public_failure.ts";
import { RequestReader } from "./request_reader.ts";
import type { ToolDefinition } from "./types.ts";
import { HANDLER_PROTOCOL, type HandlerRequest } from "./wire.ts";

/** Answers the requests on stdin: one, or under `keep_alive` all of them in turn. */
export async function serve(definition: ToolDefinition): Promise<void> {
  const platform = "Deno" in globalThis ? denoPlatform() : await nodePlatform();
  const touba = platform.variable(PARENT_VARIABLE);
  if (touba) await endWithTouba(Number(touba));
  await new Session(definition, platform).serve();
}

class Session {
  readonly #definition: ToolDefinition;
  readonly #platform: Platform;
  /** Absent when someone runs the handler by hand. */
  readonly #marker: string | undefined;
  #call: AbortController | undefined;
  #listensForTerminate = false;

  constructor(definition: ToolDefinition, platform: Platform) {
    this.#definition = definition;
    this.#platform = platform;
    this.#marker = platform.variable(MARKER_VARIABLE);
  }

  async serve(): Promise<void> {
    const keepAlive = this.#platform.variable(KEEP_ALIVE_VARIABLE) === "1";
    this.#platform.onCrash((thrown) => this.#reportFault(thrown));
    // Keeps the process alive until Touba ends it. Exiting by itself would hide a call that hangs, and could leave
    // child processes behind. A timer would work too, but Deno takes 7 ms to set its first one.
    if (this.#marker) new MessageChannel().port1.onmessage = () => {};
    this.#send(FRAME.ready);
    const requests = new RequestReader(this.#platform);
    do {
      const line = await requests.next();
      if (line === undefined) return;
      this.#send(FRAME.response, await this.#answer(line));
    } while (keepAlive);
  }

  async #answer(line: string): Promise<string> {
    const secrets: Record<string, string> = {};
    this.#call = undefined;
    try {
      const request = parseRequest(line);
      for (const handle of request.secret_handles) {
        const value = this.#platform.variable(handle);
        if (value) secrets[handle] = value;
      }
      const { value, effectReceipt } = await invoke(this.#definition, request, secrets, () => this.#signal());
      return JSON.stringify({ ok: true, value, effect_receipt: effectReceipt });
    } catch (thrown) {
      if (this.#platform.variable(LOGS_VARIABLE)) console.error(thrown);
      if (thrown instanceof ToubaHandlerError) return JSON.stringify(publicFailure(thrown, secrets));
      const message = `the handler threw ${this.#reportFault(thrown).error_class}`;
      return JSON.stringify(
        publicFailure({ code: "UnhandledHandlerError", message, effectReceipt: undefined }, secrets),
      );
    }
  }

  /** The signal is created on demand, since most calls never use it. */
  #signal(): AbortSignal {
    if (!this.#listensForTerminate) this.#platform.onTerminate(() => this.#call?.abort());
    this.#listensForTerminate = true;
    return (this.#call ??= new AbortController()).signal;
  }

  #reportFault(thrown: unknown): Fault {
    const fault = describeFault(thrown, this.#platform.variable(ENTRY_VARIABLE));
    this.#send(FRAME.fault, JSON.stringify(fault));
    return fault;
  }

  #send(kind: FrameKind, text?: string): void {
    if (this.#marker) writeFrame(this.#platform.write, this.#marker, kind, text);
    else if (kind === FRAME.response) this.#platform.write(new TextEncoder().encode(`${text}\n`));
  }
}

function parseRequest(line: string): HandlerRequest {
  const request = JSON.parse(line);
  if (request?.protocol === HANDLER_PROTOCOL && request.operation === "invoke") return request;
  throw new ToubaHandlerError("HandlerProtocolMismatch", `this handler answers only ${HANDLER_PROTOCOL} requests`);
}

import type { NetworkRefusal } from "../../core/authority/grants/network_refusal.ts";
import { serverOf } from "../../core/authority/servers/server_refs.ts";
import { parseJson } from "../../core/json/parse_json.ts";
import type { Dispatch } from "../../core/runtime/ports/handlers.ts";
import { BoundProcess } from "../handlers/bound_process.ts";
import { runnerOf } from "../packages/package_command.ts";
import type { Bound } from "../sandbox/plan_sandbox.ts";
import { LineReader } from "./line_reader.ts";
import { hasTooManyValues, idOfLongMessage, isMessage, type Message, type RequestId } from "./protocol.ts";
import { Throttle } from "./throttle.ts";
import { type BoundServer, messageBytesFor, type Transport, type TransportEvents } from "./transport.ts";

/** How long a server may take to save its state once its input has closed. */
const GRACE_PERIOD_MS = 2000;
/** Stops the answers to a server that keeps asking and never reads them from piling up. */
const MAX_UNREAD_MESSAGES = 1000;
/** Far more is kept than is shown, so that a secret is not cut in two before it is masked. */
const KEPT_STDERR_LENGTH = 32 * 1024;

const MESSAGE_START = /\{\s*"(jsonrpc|id|result|error|method)"\s*:/;

/** A stdio server in its sandbox. */
export class ServerProcess implements Transport {
  stderr = "";

  readonly #lines: LineReader;
  readonly #throttle = new Throttle();
  readonly #closed: Promise<void>;

  /** Rejects with a `ToubaError` when nothing can be started. */
  static async start(
    bound: BoundServer,
    secrets: Record<string, string>,
    events: TransportEvents,
  ): Promise<ServerProcess> {
    const { command, args } = bound.binding.handler;
    const homeFor = { name: serverOf(bound.binding) ?? [command, ...args].join(" "), identity: bound.identity ?? "" };
    const launched = runnerOf(command)
      ? await (await import("../packages/install_package.ts")).fromInstall(bound, bound.installed)
      : bound;
    const process = await BoundProcess.start(launched, secrets, { homeFor });
    if (bound.onRefusedHost) process.refusals.listen(bound.onRefusedHost);
    return new ServerProcess(bound, process, events);
  }

  private constructor(
    bound: Bound,
    private readonly process: BoundProcess,
    private readonly events: TransportEvents,
  ) {
    this.#lines = new LineReader(messageBytesFor(bound), (line) => this.#take(line), (id) => this.#overflow(id));
    this.#closed = this.#watch();
  }

  send(message: Message): void {
    const { pipes } = this.process;
    if (message.method === undefined && pipes.backlog > MAX_UNREAD_MESSAGES) return;
    pipes.write(`${JSON.stringify(message)}\n`);
  }

  async onConnected(): Promise<void> {
    await this.process.checkCode();
  }

  isFit(secrets: Record<string, string>): boolean {
    return this.process.isFit(secrets);
  }

  beginCall(call: Dispatch, onRefusal: (refusal: NetworkRefusal) => void): () => void {
    this.#lines.maxBytes = Math.max(this.#lines.maxBytes, messageBytesFor(call));
    this.process.log?.attribute(call.tool.ref, call.request.execution_context.run_id);
    return this.process.refusals.listen(onRefusal, call.askAboutHost);
  }

  async stop({ atOnce }: { atOnce: boolean }): Promise<void> {
    this.process.pipes.endInput();
    const gracePeriod = setTimeout(() => this.process.terminate(), atOnce ? 0 : GRACE_PERIOD_MS);
    await this.#closed;
    clearTimeout(gracePeriod);
  }

  async #watch(): Promise<void> {
    const decoder = new TextDecoder();
    await this.process.drain({
      stdout: (chunk) => {
        this.#lines.push(chunk);
        return this.#throttle.pause();
      },
      stderr: (chunk) => {
        this.#throttle.count(chunk.length);
        this.stderr = (this.stderr + decoder.decode(chunk, { stream: true })).slice(-KEPT_STDERR_LENGTH);
        this.process.log?.write("stderr", chunk.slice());
        return this.#throttle.pause();
      },
    }).then(() => this.#lines.end()).catch(() => {
      // A message that could not be handled has ended the server. `onEnd` below tells its calls.
    });
    this.process.log?.flush();
    this.events.onEnd({ kind: "exited", status: await this.process.exited });
  }

  /** A message that is too large fails the call that it answers, or every call if nobody can tell which that is. */
  #overflow(id: RequestId | undefined): void {
    if (id !== undefined && this.events.onFailure(id, { kind: "too_large" })) return;
    this.events.onEnd({ kind: "too_large" });
    this.process.kill();
  }

  #take(line: string): void {
    if (hasTooManyValues(line)) return this.#overflow(idOfLongMessage(line));
    // Logging that ends without a newline runs into the next message.
    const message = parse(line) ?? parse(line.slice(line.search(MESSAGE_START)));
    if (!message) this.process.log?.write("stdout", `${line}\n`);
    if (!message || !this.events.onMessage(message.value, message.text)) this.#throttle.count(line.length);
  }
}

/** A line that is not a JSON-RPC message is treated as the server's logging. */
function parse(text: string): { value: Message; text: string } | undefined {
  const value = text.includes("jsonrpc") ? parseJson(text) : undefined;
  return isMessage(value) ? { value, text } : undefined;
}

import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { MARKER_VARIABLE, PARENT_VARIABLE } from "../../../sdk/frames.ts";
import { ToubaProviderError } from "../../../sdk/providers/provider_error.ts";
import type { DecisionContext, DecisionRequest } from "../../../sdk/wire.ts";
import { Peer } from "../../../sdk/workflows/peer.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { MAX_DOCUMENT_BYTES } from "../../core/limits.ts";
import { replyIsNotJson } from "../../core/runtime/agents/decide.ts";
import { unlessAborted } from "../../core/runtime/clock.ts";
import type { Conversation, LoadedProvider } from "../../core/runtime/ports/provider.ts";
import type { Secrets } from "../../core/runtime/ports/secrets.ts";
import { within } from "../../core/runtime/within.ts";
import { isFile, lineage } from "../files/paths.ts";
import { ProcessLog } from "../handlers/handler_logs.ts";
import { OutputReader } from "../handlers/output_reader.ts";
import { ownCommand } from "../sandbox/own_files.ts";
import { type ProcessCommand, ProcessGroup } from "../sandbox/process_group.ts";
import type { ProviderMethods, RequestChange } from "./protocol.ts";

/** A process that takes longer to notice an aborted decision, or the end of its input, is taken to have hung. */
const RESPONSE_TIMEOUT_MS = 1000;

/** A decision is quoted inside a message, and a character can take three bytes. */
const MAX_MESSAGE_BYTES = 4 * MAX_DOCUMENT_BYTES;

/** One process that runs a provider's module. It makes the decisions of any number of runs at once. */
export class ProviderProcess {
  /** Resolves when the process has ended, and all that it printed is shown. */
  readonly closed: Promise<void>;

  readonly #group: ProcessGroup;
  readonly #peer: Peer<ProviderMethods>;
  readonly #log: ProcessLog;
  #conversations = 0;
  #decisionsUnderWay = 0;
  #isRetired = false;
  /** Resolves once it is known whether the process survived the latest aborted decision. */
  #probe: Promise<unknown> | undefined;

  constructor(cwd: string, secrets: Secrets) {
    const marker = crypto.randomUUID().slice(-12);
    this.#group = new ProcessGroup(providerCommand(cwd, marker));
    this.#peer = new Peer((line) => this.#group.pipes.write(line), {});
    this.#log = new ProcessLog("provider", { redact: (text) => redact(secrets, text) }, []);
    this.closed = this.#watch(marker);
  }

  async isUsable(): Promise<boolean> {
    await this.#probe;
    return !this.#isRetired;
  }

  async load(url: string, path: string): Promise<LoadedProvider> {
    const loaded = await this.#peer.call("load", url, path);
    if ("failure" in loaded) throw new ToubaProviderError(loaded.failure);
    return { ...loaded, startConversation: () => this.#startConversation() };
  }

  /**
   * Stops giving the process new decisions. It is killed once those under way have ended, each within its own timeout.
   */
  retire(): void {
    this.#isRetired = true;
    if (this.#decisionsUnderWay === 0) this.#group.kill();
  }

  async close(): Promise<void> {
    this.#group.pipes.endInput();
    await within(RESPONSE_TIMEOUT_MS, this.closed);
    this.#group.kill();
    await this.closed;
  }

  #startConversation(): Conversation {
    const id = ++this.#conversations;
    let previous: DecisionRequest | undefined;
    let sentObservations = 0;
    const end = (): Promise<boolean> => this.#peer.call("end", id).then(() => true, () => false);
    return {
      decide: (request, context): Promise<unknown> => {
        const changed = Object.entries(request).filter(([key, value]) => value !== Reflect.get(previous ?? {}, key));
        const change = { ...Object.fromEntries(changed), observations: request.observations.slice(sentObservations) };
        [previous, sentObservations] = [request, request.observations.length];
        this.#log.attribute("provider", request.run_id);
        return this.#decide(id, change, context, end);
      },
      end: () => void end(),
    };
  }

  async #decide(
    id: number,
    change: RequestChange,
    { signal, secrets }: DecisionContext,
    abort: () => Promise<boolean>,
  ): Promise<unknown> {
    this.#log.watchFor(Object.values(secrets));
    // This runs before the run learns of the abort, so the next run will wait to learn whether the process survived.
    const probe = (): void => {
      this.#probe = within(RESPONSE_TIMEOUT_MS, abort()).then((hasAnswered) => hasAnswered || this.retire());
    };
    signal.addEventListener("abort", probe);
    this.#decisionsUnderWay++;
    try {
      const reply = await unlessAborted(signal, this.#peer.call("decide", id, change, secrets));
      if ("thrown" in reply) throw Object.assign(new Error(), reply.thrown);
      if (reply.json === undefined) throw replyIsNotJson();
      return JSON.parse(reply.json);
    } finally {
      signal.removeEventListener("abort", probe);
      this.#decisionsUnderWay--;
      if (this.#isRetired) this.retire();
    }
  }

  async #watch(marker: string): Promise<void> {
    const kill = (): void => this.#group.kill();
    const output = new OutputReader(marker, MAX_MESSAGE_BYTES, {
      response: (bytes) => void this.#peer.receive(new TextDecoder().decode(bytes)).catch(kill),
      noise: (bytes) => this.#log.write("stdout", bytes),
      overflow: kill,
    });
    const drained = this.#group.drain({
      stdout: (chunk) => output.push(chunk),
      stderr: (chunk) => this.#log.write("stderr", chunk),
    });
    const { code, signal } = await this.#group.exited;
    this.#isRetired = true;
    await drained;
    this.#log.flush();
    this.#peer.close(new ToubaProviderError(`its process ended ${signal ? `on ${signal}` : `with status ${code}`}`));
  }
}

/** Touba starts itself, so a provider has the same SDK, packages, permissions and variables in every build. */
function providerCommand(cwd: string, marker: string): ProcessCommand {
  const [command, ...args] = [...ownCommand(configOfMainModule()), "provider", "serve"];
  const env = { ...Deno.env.toObject(), [MARKER_VARIABLE]: marker, [PARENT_VARIABLE]: String(Deno.pid) };
  return { command, args, cwd, env };
}

/** The provider of a program that imports Touba as a library may rely on that program's import map. */
function configOfMainModule(): string[] {
  if (!Deno.mainModule.startsWith("file:")) return [];
  const config = lineage(dirname(fileURLToPath(Deno.mainModule)))
    .flatMap((folder) => [join(folder, "deno.json"), join(folder, "deno.jsonc")])
    .find(isFile);
  return config === undefined ? [] : [`--config=${config}`];
}

function redact(secrets: Secrets, text: string): string {
  try {
    return secrets.current().guard.redact(text);
  } catch (thrown) {
    if (!(thrown instanceof ToubaError)) throw thrown;
    return "warning: this output was dropped, since the secrets to mask in it cannot be read\n";
  }
}

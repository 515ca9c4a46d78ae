import { Console } from "node:console";
import os from "node:os";
import { stderr, stdin, stdout } from "node:process";
import { createInterface } from "node:readline";
import { denoPlatform } from "../../../sdk/deno_platform.ts";
import { endWithTouba } from "../../../sdk/end_with_touba.ts";
import { FRAME, MARKER_VARIABLE, PARENT_VARIABLE, writeFrame } from "../../../sdk/frames.ts";
import type { DecisionProvider, DecisionRequest } from "../../../sdk/wire.ts";
import { Peer } from "../../../sdk/workflows/peer.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { MAX_DOCUMENT_BYTES } from "../../core/limits.ts";
import { converseWith } from "../../core/runtime/agents/converse_with.ts";
import { unlessAborted } from "../../core/runtime/clock.ts";
import type { Conversation } from "../../core/runtime/ports/provider.ts";
import { FIXED_DENO, FIXED_OS } from "../sandbox/supervisor/fixed_system.ts";
import type { Loaded, ProviderMethods, ProviderReply, RequestChange } from "./protocol.ts";

/** The main function of a provider's process. It answers Touba until its stdin ends. */
export async function serveProvider(): Promise<void> {
  const [marker, touba] = [takeVariable(MARKER_VARIABLE), takeVariable(PARENT_VARIABLE)];
  await endWithTouba(Number(touba));
  // A string that the console shortens could end inside a secret, and Touba masks only whole ones.
  Object.assign(console, new Console({ stdout, stderr, inspectOptions: { maxStringLength: Infinity } }));
  // A build lacks permission to read the host name or user, which packages such as the AI SDK's gateway do on load.
  Object.assign(Deno, FIXED_DENO);
  Object.assign(os, FIXED_OS);
  warnOfStrayErrors();
  const { write } = denoPlatform();
  const served = new ServedProvider();
  const methods: ProviderMethods = {
    load: (url, path) => served.load(url, path),
    decide: (conversation, change, secrets) => served.decide(conversation, change, secrets),
    end: (conversation) => Promise.resolve(served.end(conversation)),
  };
  const peer = new Peer((line) => writeFrame(write, marker, FRAME.response, line.trimEnd()), methods);
  writeFrame(write, marker, FRAME.ready);
  for await (const line of createInterface({ input: stdin })) void peer.receive(line);
}

interface OpenConversation {
  conversation: Conversation;
  request: DecisionRequest;
  /** Cancels the decision under way. */
  cancellation?: AbortController;
}

class ServedProvider {
  readonly #open = new Map<number, OpenConversation>();
  #provider!: DecisionProvider;

  async load(url: string, path: string): Promise<Loaded> {
    try {
      const module = await import(url);
      this.#provider = module.decideAgentCapability ?? module.default?.decideAgentCapability ?? module.default;
    } catch (thrown) {
      return { failure: `${path} did not load: ${causeOf(thrown)}` };
    }
    if (typeof this.#provider !== "function") {
      return { failure: `${path} exports no function, as decideAgentCapability or by default` };
    }
    return { recovery: this.#provider.recovery === true, plainJson: Boolean(this.#provider.plainJson) };
  }

  async decide(id: number, change: RequestChange, secrets: Record<string, string>): Promise<ProviderReply> {
    const earlier = this.#open.get(id);
    const observations = (earlier?.request.observations ?? []).concat(change.observations);
    const open: OpenConversation = {
      conversation: earlier?.conversation ?? converseWith(this.#provider),
      request: { ...earlier?.request, ...change, observations } as DecisionRequest,
      cancellation: new AbortController(),
    };
    this.#open.set(id, open);
    const { signal } = open.cancellation!;
    try {
      const deciding = Promise.resolve(open.conversation.decide(open.request, { signal, secrets }));
      return { json: jsonOf(await unlessAborted(signal, deciding)) };
    } catch (thrown) {
      const { name, message } = thrown instanceof Error ? thrown : { name: typeof thrown, message: "" };
      return { thrown: { name: String(name), message: String(message) } };
    } finally {
      open.cancellation = undefined;
    }
  }

  end(id: number): void {
    this.#open.get(id)?.cancellation?.abort();
    this.#open.delete(id);
  }
}

/** The variable is removed, so that the programs that a provider starts do not inherit it. */
function takeVariable(name: string): string {
  const value = Deno.env.get(name);
  Deno.env.delete(name);
  if (value !== undefined) return value;
  throw new ToubaError("InvalidCommandLine", "only Touba itself starts this command", {
    help: "pass the provider's file to touba run, with --agent-decision-provider",
  });
}

/** One forgotten `await` must not end the decisions of every other run. */
function warnOfStrayErrors(): void {
  const warn = (event: Event, thrown: unknown): void => {
    event.preventDefault();
    console.warn(`warning: the provider left a ${thrown instanceof Error ? thrown.name : typeof thrown} unhandled`);
  };
  addEventListener("unhandledrejection", (event) => warn(event, event.reason));
  addEventListener("error", (event) => warn(event, event.error));
}

/** Gives nothing for a cycle, a BigInt, too much nesting or too much text. */
function jsonOf(decision: unknown): string | undefined {
  try {
    const json = JSON.stringify(decision ?? null);
    return json.length <= MAX_DOCUMENT_BYTES ? json : undefined;
  } catch {
    return undefined;
  }
}

/** Only a wrong option or a missing import keeps its message. Any other message could quote anything. */
function causeOf(thrown: unknown): string {
  if (!(thrown instanceof Error)) return `it threw ${typeof thrown}`;
  const isMissingImport = (thrown as { code?: unknown }).code === "ERR_MODULE_NOT_FOUND";
  if (thrown.name === "ToubaProviderError" || isMissingImport) return thrown.message.split("\n")[0]!;
  return `it threw ${thrown.name}`;
}

import type { NetworkRefusal } from "../../core/authority/grants/network_refusal.ts";
import type { Installed } from "../../core/authority/servers/pins.ts";
import type { Dispatch } from "../../core/runtime/ports/handlers.ts";
import type { Secrets } from "../../core/runtime/ports/secrets.ts";
import type { Bound, LaunchContext } from "../sandbox/plan_sandbox.ts";
import type { ProfileSecrets } from "../secrets/open_secrets.ts";
import type { NoResult } from "./explain_error.ts";
import type { Message, RequestId } from "./protocol.ts";

/** A launch context whose secret scan can be told about a login's tokens. */
export interface ServerSite extends LaunchContext {
  secrets: Secrets & Pick<ProfileSecrets, "watch" | "keysPage">;
}

export type BoundServer = Bound & ServerSite & {
  /** The package to start in place of the pinned one, while the server is being pinned. */
  installed?: Installed;
  /** Hears of each host that is refused outside any call. */
  onRefusedHost?(refusal: NetworkRefusal): void;
};

/** A way to reach one server: its process, or its address. */
export interface Transport {
  /** The end of its process's stderr. Secrets in it are not yet masked. */
  readonly stderr?: string;
  send(message: Message, headers?: Record<string, string>): void;
  /** Called once the server has said who it is. Rejects if it must not be used after all. */
  onConnected(revision: string): Promise<void>;
  /** Whether a call that has these secrets may use it. */
  isFit(secrets: Record<string, string>): boolean;
  /** Prepares for a call, and returns a function to call when it ends. */
  beginCall(call: Dispatch, onRefusal: (refusal: NetworkRefusal) => void): () => void;
  /** Resolves when the server is gone. One that may be stuck gets no time to end by itself. */
  stop(options: { atOnce: boolean }): Promise<void>;
}

export interface TransportEvents {
  /** `text` is the message as it was written, where that is known. Says whether a request was waiting for it. */
  onMessage(message: Message, text?: string): boolean;
  /** One request will get no answer. Says whether it was still waiting for one. */
  onFailure(id: RequestId, cause: NoResult): boolean;
  /** No request will get an answer any more. */
  onEnd(cause: NoResult): void;
}

/** Room for a page of tools, whatever the limit on results. */
export const MIN_MESSAGE_BYTES = 16 * 1024 * 1024;

/** Allows for a result appearing twice in one message: as structured content, and as escaped text. */
export function messageBytesFor({ binding }: Pick<Dispatch, "binding">): number {
  return Math.max(MIN_MESSAGE_BYTES, 3 * binding.max_payload_bytes);
}

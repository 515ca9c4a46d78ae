import { setTimeout as sleep } from "node:timers/promises";
import { type Json, noAnswer } from "../../../platform/mcp/protocol.ts";
import { ROOTS_GRACE_MS } from "../../../platform/mcp/server_channel.ts";
import type { Exchange } from "./exchange.ts";

interface Held {
  identity: string | undefined;
  params: Json;
  settle(answer: Promise<unknown>): void;
}

/** If the request is still open after this long, its server is assumed to be blocked on the roots, and is refused. */
const BLOCKED_AFTER_MS = 5000;

/** Holds servers' requests for the roots of a stateless client, which can be asked only while it has a call open. */
export class HeldRoots {
  readonly #held = new Set<Held>();

  /**
   * Settles once the identity's next call has asked for the roots. `during` is the request that the server was serving.
   */
  hold(during: Exchange, params: Json, signal?: AbortSignal): Promise<unknown> {
    const { promise, resolve, reject } = Promise.withResolvers();
    const held: Held = { identity: during.session.identity.subject_ref, params, settle: resolve };
    const giveUp = (): void => void (this.#held.delete(held) && reject(noAnswer()));
    const blocked = setTimeout(() => during.isOpen && giveUp(), BLOCKED_AFTER_MS);
    signal?.addEventListener("abort", giveUp);
    this.#held.add(held);
    return promise.finally(() => clearTimeout(blocked));
  }

  /**
   * Asks the client for the roots that its servers are waiting for, so that they have them before this call arrives.
   */
  askThrough(call: Exchange): Promise<void> | undefined {
    if (this.#held.size === 0 || !call.mayAsk || !call.capabilities.roots) return undefined;
    const own = [...this.#held].filter(({ identity }) => identity === call.session.identity.subject_ref);
    if (own.length === 0) return undefined;
    const answer = call.ask("roots/list", own[0]!.params);
    for (const held of own) {
      this.#held.delete(held);
      held.settle(answer);
    }
    return answer.then(() => sleep(ROOTS_GRACE_MS), () => {});
  }
}

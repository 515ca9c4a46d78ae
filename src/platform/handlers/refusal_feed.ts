import type { Endpoint } from "../../core/authority/grants/host_list.ts";
import type { NetworkRefusal } from "../../core/authority/grants/network_refusal.ts";
import { needlesOf } from "../../core/authority/leaks/scan/needles.ts";
import type { Dispatch } from "../../core/runtime/ports/handlers.ts";
import type { HostPermission } from "../egress/carrier.ts";

const MAX_PER_CALL = 16;
const HOST = /^[\w.:[\]-]{1,262}$/;

type OnRefusal = (refusal: NetworkRefusal) => void;

interface WatchedCall {
  /** The refusals that it was given. */
  given: Set<string>;
  ask: Dispatch["askAboutHost"];
  ended: PromiseWithResolvers<void>;
  most: number;
}

/**
 * Passes a process's refused connections to the calls that it is serving, or else to its next call. A question about an
 * unlisted host goes through its latest call.
 */
export class RefusalFeed {
  readonly #secrets: string[];
  readonly #calls = new Map<OnRefusal, WatchedCall>();
  #unheard: NetworkRefusal[] = [];

  /** `secrets` are all that the process holds. */
  constructor(secrets: string[]) {
    this.#secrets = secrets;
  }

  /** Returns a function that stops the listening. The listener is told of at most `most` refusals. */
  listen(listener: OnRefusal, ask?: WatchedCall["ask"], most: number = MAX_PER_CALL): () => void {
    const ended = Promise.withResolvers<void>();
    this.#calls.set(listener, { given: new Set(), ask, ended, most });
    if (this.#unheard.length > 0) this.#unheard.splice(0).forEach((refusal) => this.#deliver(refusal));
    return () => {
      this.#calls.delete(listener);
      ended.resolve();
    };
  }

  /**
   * Nobody is asked between calls, when there is no call to show as the reason, nor about a name that holds a secret.
   */
  async ask(target: Required<Endpoint>): Promise<HostPermission> {
    const call = [...this.#calls.values()].at(-1);
    if (!call?.ask || !this.#canShow(target.host)) return { reason: "not_listed" };
    const answer = await call.ask(target);
    if (typeof answer !== "string") return answer;
    return { until: answer === "once" ? call.ended.promise : undefined };
  }

  report({ host, ...cause }: NetworkRefusal): void {
    const refusal = { host: host !== undefined && this.#canShow(host) ? host : undefined, ...cause };
    if (this.#calls.size > 0) this.#deliver(refusal);
    else if (this.#unheard.length < MAX_PER_CALL) this.#unheard.push(refusal);
  }

  #deliver(refusal: NetworkRefusal): void {
    const key = `${refusal.reason} ${refusal.host}`;
    for (const [listener, { given, most }] of this.#calls) {
      if (given.has(key) || given.size === most) continue;
      given.add(key);
      listener(refusal);
    }
  }

  /** A host name is lower-cased and split into labels on the way, so the ordinary scan would miss a secret in it. */
  #canShow(host: string): boolean {
    const fold = (text: string): string => text.toLowerCase().replaceAll(".", "");
    const forms = this.#secrets.flatMap((secret) => needlesOf("", secret.trim())).map(({ form }) => fold(form));
    return HOST.test(host) && !forms.some((form) => form !== "" && fold(host).includes(form));
  }
}

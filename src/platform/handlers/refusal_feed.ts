import { needlesOf } from "../../core/authority/leaks/scan/needles.ts";
import type { NetworkRefusal } from "../../core/authority/grants/network_refusal.ts";

const MAX_PER_CALL = 16;
const HOST = /^[\w.:[\]-]{1,262}$/;

type Listener = (refusal: NetworkRefusal) => void;

/** Passes a process's refused connections to the calls that it is serving, or else to its next call. */
export class RefusalFeed {
  readonly #secrets: string[];
  /** Each call's listener, and the refusals that it was given. */
  readonly #calls = new Map<Listener, Set<string>>();
  #unheard: NetworkRefusal[] = [];

  /** `secrets` are all that the process holds. */
  constructor(secrets: string[]) {
    this.#secrets = secrets;
  }

  /** Gives the function that ends the listening. */
  listen(listener: Listener): () => void {
    this.#calls.set(listener, new Set());
    if (this.#unheard.length > 0) this.#unheard.splice(0).forEach((refusal) => this.#deliver(refusal));
    return () => void this.#calls.delete(listener);
  }

  report({ host, reason }: NetworkRefusal): void {
    const refusal = { host: host !== undefined && this.#canShow(host) ? host : undefined, reason };
    if (this.#calls.size > 0) this.#deliver(refusal);
    else if (this.#unheard.length < MAX_PER_CALL) this.#unheard.push(refusal);
  }

  #deliver(refusal: NetworkRefusal): void {
    const key = `${refusal.reason} ${refusal.host}`;
    for (const [listener, given] of this.#calls) {
      if (given.has(key) || given.size === MAX_PER_CALL) continue;
      given.add(key);
      listener(refusal);
    }
  }

  /** A name loses its case on the way, and a long one is cut into labels, so the ordinary scan would miss a secret. */
  #canShow(host: string): boolean {
    const fold = (text: string): string => text.toLowerCase().replaceAll(".", "");
    const forms = this.#secrets.flatMap((secret) => needlesOf("", secret.trim())).map(({ form }) => fold(form));
    return HOST.test(host) && !forms.some((form) => form !== "" && fold(host).includes(form));
  }
}

import type { NetworkRefusal } from "../../core/authority/grants/network_refusal.ts";

/** Ends a connection or a request that Touba will not carry. The code that catches it adds the host. */
export class Refused extends Error {
  readonly refusal: Omit<NetworkRefusal, "host">;

  constructor(readonly reason: NetworkRefusal["reason"], pending?: NetworkRefusal["pending"]) {
    super(reason);
    this.refusal = { reason, ...pending && { pending } };
  }
}

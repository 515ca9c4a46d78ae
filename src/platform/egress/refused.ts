import type { NetworkRefusal } from "../../core/authority/grants/network_refusal.ts";

/** Ends a connection or a request that Touba will not carry. Whoever catches it knows the host. */
export class Refused extends Error {
  readonly reason: NetworkRefusal["reason"];

  constructor(reason: NetworkRefusal["reason"]) {
    super(reason);
    this.reason = reason;
  }
}

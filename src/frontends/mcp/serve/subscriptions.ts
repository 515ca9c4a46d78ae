import type { Exchange, Peer } from "./exchange.ts";
import type { Session } from "./session.ts";

/** A handshake client's subscriptions belong to its session, and a stateless client's to its `subscriptions/listen`. */
type Holder = Peer | Exchange;

/** Which resources each client has subscribed to. An identity's clients share a server, which cannot tell them apart. */
export class Subscriptions {
  /** For each holder, the server of each URI. */
  readonly #held = new WeakMap<Holder, Map<unknown, string>>();

  constructor(private readonly sessions: ReadonlySet<Session>) {}

  add(exchange: Exchange, server: string, uri: unknown): void {
    const holder = exchange.method === "subscriptions/listen" ? exchange : exchange.session;
    this.#held.getOrInsert(holder, new Map()).set(uri, server);
  }

  remove({ session }: Exchange, uri: unknown): void {
    this.#held.get(session)?.delete(uri);
  }

  /** The URIs of a server that an identity's clients have subscribed to, if they are still there to hear of a change. */
  urisOf(identity: string | undefined, server: string | undefined): unknown[] {
    return [...this.sessions].filter((session) => session.identity.subject_ref === identity)
      .flatMap((session): Holder[] => [...session.isConnected ? [session] : [], ...session.openListens])
      .flatMap((holder) => [...this.#held.get(holder) ?? []])
      .flatMap(([uri, owner]) => owner === server ? [uri] : []);
  }
}

import type { ErrorBody, Json, Listener } from "./protocol.ts";

/** The MCP client for which a run was started. A run from any other front end has none. */
export interface Caller {
  /** No two identities share a server's process. */
  identity: string;
  /** What the client can do, of all that a server may forward. */
  capabilities: Json;
  logLevel?: string;
  /** The `_meta` of the client's request, for the server. */
  meta?: Json;
  /** The arguments as the client wrote them, if reading them rounded an integer. */
  exactArguments?: unknown;
  /** Gets what a server says during the call. */
  listenerFor(server: string | undefined): Listener;
  /** Gets what a server says outside any call, for as long as it lives. */
  idleListenerFor(server: string | undefined): Listener;
  /** Set to the whole of an error that a server reported, of which a run keeps only the start. It is not yet scanned. */
  reported?: { result: Json } | { error: ErrorBody };
}

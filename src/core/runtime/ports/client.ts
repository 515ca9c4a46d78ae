import type { RunReport } from "../result.ts";

type Params = Record<string, unknown>;

/** Where a server's own requests and notifications go. */
export interface Listener {
  notify(method: string, params: Params): void;
  /** Rejects with an `RpcError`. */
  ask(method: string, params: Params, signal?: AbortSignal): Promise<unknown>;
}

export interface IdleListener extends Listener {
  /** Whether a client is waiting to hear of a change to one of the server's resources. */
  isSubscribed(): boolean;
}

/** The MCP client that a run is made for, for as long as it is connected. A run from any other front end has none. */
export interface McpClient {
  /** What the client can do, of all that a server may forward. */
  readonly capabilities: Params;
  readonly logLevel?: string;
  /**
   * Used when an approval arises during the call. The returned function is called each time that approval's run is
   * polled. It prompts the client's user, and returns whether to keep waiting.
   */
  waitForPeople(): (report: RunReport) => Promise<boolean>;
  /** Returns the listener for what a server sends during a call. */
  listenerFor(server: string | undefined): Listener;
  /** Returns the listener for what a server sends between calls, for as long as the server lives. */
  idleListenerFor(server: string | undefined): IdleListener;
}

import type { RunReport } from "../result.ts";

type Params = Record<string, unknown>;

/** Where a server's own requests and notifications go. */
export interface Listener {
  notify(method: string, params: Params): void;
  /** Rejects with an `RpcError`. */
  ask(method: string, params: Params, signal?: AbortSignal): Promise<unknown>;
}

/** The MCP client that a run is made for, for as long as it is connected. A run from any other front end has none. */
export interface McpClient {
  /** What the client can do, of all that a server may forward. */
  readonly capabilities: Params;
  readonly logLevel?: string;
  /**
   * For an approval that arises during the call. What it gives is asked at each look at that approval's run: it puts
   * the question to the client's user, and says whether to go on waiting.
   */
  waitForPeople(): (report: RunReport) => Promise<boolean>;
  /** Gets what a server says during a call. */
  listenerFor(server: string | undefined): Listener;
  /** Gets what a server says outside any call, for as long as it lives. */
  idleListenerFor(server: string | undefined): Listener;
}

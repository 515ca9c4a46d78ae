import type { Fields, Tool } from "../air/model.ts";

/** Who a call is made for. It is stored with the run, so a resume in another process has the same caller. */
export interface Caller {
  /** The name of whoever started the run. An unnamed client and the server's own token have none. */
  initiator?: string;
  /** Set for a caller that signed in to a server. Whoever can start Touba itself is not limited by roles. */
  roles?: string[];
  /**
   * The handle of the token that the caller signed in with, or what a provider of single sign-on said of it. The gate
   * refuses its calls once that is withdrawn.
   */
  credential?: string;
  /**
   * The exchange with a model that the call is part of. No model can choose it: it is `exec:ID` for one `touba exec`,
   * `header:NAME` for what an application named, and otherwise `session:ID` for the life of a client's session.
   */
  conversation?: `${"exec" | "header" | "session"}:${string}`;
}

/** A call as it was asked for. The gate checks this value, an approver is shown it, and the handler is sent it. */
export interface ToolRequest {
  readonly caller: Caller;
  readonly tool: Tool;
  readonly args: Fields;
  /** What an MCP client sent beside the arguments, as `_meta`, for the tool's server. */
  readonly meta?: Fields;
}

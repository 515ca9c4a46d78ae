import type { Fields, Tool } from "../air/model.ts";

/** Who a call is made for. It is stored with the run, so a resume in another process has the same caller. */
export interface Caller {
  /** The name of whoever started the run. An unnamed client and the server's own token have none. */
  initiator?: string;
  /** Set for a caller that signed in to a server. Whoever can start Touba itself is not limited by roles. */
  roles?: string[];
  /**
   * The handle of the token that the caller signed in with, or the claims from single sign-on. Once that is withdrawn,
   * the gate refuses the caller's calls.
   */
  credential?: string;
  /**
   * The conversation with a model that the call belongs to, which the model cannot choose. It is `exec:ID` for one
   * `touba exec`, `header:NAME` if an application named it, and otherwise `session:ID` for a client's session.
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

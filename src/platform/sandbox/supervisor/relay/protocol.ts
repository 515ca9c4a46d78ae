/** The relay opens a connection to Touba's socket for each request, which is one line of JSON. */

/** Holds the `RelayJob`, as JSON. */
export const RELAY_VARIABLE = "TOUBA_RELAY_JOB";

/** An address from the range that is reserved for benchmarks, so that it hides no real host. */
export const NAME_SERVER = "198.18.0.1";

export interface RelayJob {
  socket: string;
  /** Proves that a request is from this relay, since the socket may be inside another handler's scope. */
  token: string;
}

export type RelayRequest =
  /** Answered with a `SandboxedCommand`. */
  | { kind: "launch" }
  /** Answered with whether the host is listed. */
  | { kind: "check"; host: string; port?: number }
  /** Not answered: the connection goes on to carry the handler's bytes. */
  | { kind: "connect"; id: string; host: string; port: number }
  /** Answered with whether the connection of this id ended in an error at the host. */
  | { kind: "was_cut"; id: string };

/** The command that starts the handler in its sandbox. */
export interface SandboxedCommand {
  command: string;
  args: string[];
  env: Record<string, string>;
}

/** The relay opens a connection to Touba's socket for each request, which is one line of JSON. */

/** Holds the `RelayJob`, as JSON. */
export const RELAY_VARIABLE = "TOUBA_RELAY_JOB";

/** From the range that is set aside for tests and so is nobody's. */
export const NAME_SERVER = "198.18.0.1";

export interface RelayJob {
  socket: string;
  /** Shows that a request is this relay's, since another handler's scope may hold the socket. */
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

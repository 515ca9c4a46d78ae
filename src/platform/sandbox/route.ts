import type { ProcessCommand } from "./process_group.ts";
import type { RelayJob } from "./supervisor/relay/protocol.ts";

/** How a process finds Touba, when Touba carries its connections. */
export type Route = (ProxyRoute | RelayRoute) & {
  /** Adds what the route needs to the environment that the process would otherwise have. */
  environment(env: Record<string, string>): Record<string, string>;
};

/** An HTTP proxy on loopback, which the process is asked to use. */
export interface ProxyRoute {
  kind: "proxy";
  /** Its `host:port`. */
  address: string;
  /** The value of `Proxy-Authorization` that it takes. */
  credentials: string;
  /** The folder of the certificates that the environment names. */
  folder: string;
  /** Stores of certificates that a sandboxed process must see in place of the machine's, by their paths. */
  files: Record<string, string>;
}

/** A relay that intercepts every connection in a private network namespace, so that the process needs no setting. */
export interface RelayRoute {
  kind: "relay";
  job: RelayJob;
  /** Files that the process must see in place of the machine's, by the paths at which it looks for them. */
  files: Record<string, string>;
  /** Gives Touba the command, which the relay fetches once its network is up. */
  handOver(command: ProcessCommand): void;
}

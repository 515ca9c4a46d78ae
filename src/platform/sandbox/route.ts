import type { ProcessCommand } from "./process_group.ts";
import type { RelayJob } from "./supervisor/relay/protocol.ts";

/** How a process finds Touba, when Touba carries its connections. */
export type Route = (ProxyRoute | RelayRoute) & {
  /** The environment that leads there, made from the one that the process would have had. */
  environment(env: Record<string, string>): Record<string, string>;
};

/** An HTTP proxy on loopback, which the process is asked to use. */
export interface ProxyRoute {
  kind: "proxy";
  /** Its `host:port`. */
  address: string;
  /** It holds the certificates that the environment names. */
  folder: string;
}

/** A relay that takes every connection of a network of its own, so that the process needs no setting. */
export interface RelayRoute {
  kind: "relay";
  job: RelayJob;
  /** Files that the process must see in place of the machine's, by the paths at which it looks for them. */
  files: Record<string, string>;
  /** Leaves the command with Touba, which the relay asks for it once its network is up. */
  handOver(command: ProcessCommand): void;
}

/** The port between what a process may do and the means by which a system holds it to that. */

import type { ProcessCommand } from "./process_group.ts";
import type { Route } from "./route.ts";

/** What a process and all that it starts may touch. Paths are absolute, and stand for all that is below them. */
export interface SandboxPolicy {
  /** A path that does not exist is skipped. */
  readable: string[];
  /** These exist, and can be read too. */
  writable: string[];
  /** Real paths inside `writable` that must not change. */
  readOnly: string[];
  /** Real paths inside the others whose content must not be seen. */
  hidden: string[];
  /** With a route, the process reaches only what Touba carries for it. */
  network: "none" | "any" | Route;
  /** Variables that must lead to an empty folder of the process's own, whether or not the command sets them. */
  scratch: ScratchVariable[];
  /** A folder that exists and lasts, to which HOME must lead. It may lie in a hidden one. */
  home?: string;
  /** A write here outside `writable` must fail, even if the folder lies in the home or among temporary files. */
  project: string;
}

export type ScratchVariable = "HOME" | "TMPDIR" | "DENO_DIR";

/** Why a sandbox cannot be had. `lack` completes the sentence "it requires the OS sandbox, and …". */
export interface Lack {
  lack: string;
  help: string;
}

/** One way to enforce a `SandboxPolicy`. `tests/sandbox/back_ends_test.ts` checks that all of them behave alike. */
export interface BackEnd {
  name: string;
  /** The kind of route that it can force a process's connections through. */
  route: Route["kind"];
  /** Where a process finds its policy's `home`, if that is not at the folder's own path. */
  homePath?: string;
  /** Whether a hidden or read-only path is uncovered when its file is replaced from outside. */
  losesMasks?: boolean;
  /** Tries it for real, since a container or a security policy often forbids what it needs. */
  probe(): { detail: string } | Lack;
  /**
   * The command that runs `command` under `policy`, on whatever streams it is started with. Call it only after a probe
   * has passed. It throws for a policy that it cannot hold, and never weakens one.
   */
  wrap(command: ProcessCommand, policy: SandboxPolicy): ProcessCommand;
}

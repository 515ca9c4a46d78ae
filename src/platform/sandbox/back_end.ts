/** The interface between a sandbox policy and the system's means of enforcing it. */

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
  /** Hidden files that the process could commit. If git tracks one, it must not pass for an empty file. */
  committable?: string[];
  /** With a route, the process can connect only through Touba. */
  network: "none" | "any" | Route;
  /** Variables that must point to an empty folder of the process's own, whether or not the command sets them. */
  scratch: ScratchVariable[];
  /** An existing, persistent folder that HOME must point to. It may be inside a hidden one. */
  home?: string;
  /** A write here outside `writable` must fail, even if the folder lies in the home or among temporary files. */
  project: string;
}

export type ScratchVariable = "HOME" | "TMPDIR" | "DENO_DIR";

/** Why no sandbox is available. `lack` completes the sentence "it requires the OS sandbox, and …". */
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
  /** Starts a real sandbox to find out, since a container or a security policy often forbids what it needs. */
  probe(): { detail: string } | Lack;
  /**
   * The command that runs `command` under `policy`, on whatever streams it is started with. Call it only after a probe
   * has passed. It throws for a policy that it cannot enforce, and never weakens one.
   */
  wrap(command: ProcessCommand, policy: SandboxPolicy): ProcessCommand;
}

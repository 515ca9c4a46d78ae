export const TERMINAL_VARIABLE = "TOUBA_TERMINAL_JOB";

/** The sandbox's command, which is to run on a terminal of its own. */
export interface TerminalJob {
  command: string;
  args: string[];
  cwd: string;
  env: Record<string, string>;
  /** What ends it and all that it has started. */
  killSignal: Deno.Signal;
}

/** The first has the sandbox's titles dropped, until the second. A process that does not listen yet ignores both. */
export const [HOLD_TITLE, RELEASE_TITLE] = ["SIGURG", "SIGCONT"] as const;

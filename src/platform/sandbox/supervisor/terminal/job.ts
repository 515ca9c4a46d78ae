export const TERMINAL_VARIABLE = "TOUBA_TERMINAL_JOB";

/** The sandbox's command, which is to run on a terminal of its own. */
export interface TerminalJob {
  command: string;
  args: string[];
  cwd: string;
  env: Record<string, string>;
  /** The signal that ends it and everything that it has started. */
  killSignal: Deno.Signal;
}

/**
 * Between these two signals, the sandbox's changes to the window title are dropped. They were chosen because a process
 * that is not listening yet ignores both.
 */
export const [HOLD_TITLE, RELEASE_TITLE] = ["SIGURG", "SIGCONT"] as const;

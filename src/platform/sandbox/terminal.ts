import { helperCommand } from "./helper_command.ts";
import type { ProcessCommand } from "./process_group.ts";
import { TERMINAL_VARIABLE, type TerminalJob } from "./supervisor/terminal/job.ts";
import { END_SIGNAL } from "./supervisor/warden/job.ts";

/** Whether this process has a terminal, in which case a sandbox needs a pseudo-terminal of its own. */
export function hasTerminal(): boolean {
  return [Deno.stdin, Deno.stdout, Deno.stderr].some((stream) => stream.isTerminal());
}

/** Apply this to a command before wrapping it in the sandbox. `cache` is a folder that is writable in the sandbox. */
export function inForeground(inner: ProcessCommand, cache: string): ProcessCommand {
  const { command, args } = helperCommand("terminal/inside.ts");
  const { DENO_DIR, DENO_NO_UPDATE_CHECK } = inner.env;
  return {
    ...inner,
    command,
    args: [...args, JSON.stringify({ DENO_DIR, DENO_NO_UPDATE_CHECK }), inner.command, ...inner.args],
    env: { ...inner.env, DENO_DIR: cache, DENO_NO_UPDATE_CHECK: "1" },
  };
}

/** Apply this to the command that the sandbox's `wrap` returns. */
export function onOwnTerminal(
  { command, args, cwd, env, killSignal = "SIGKILL", wrappers = 1 }: ProcessCommand,
): ProcessCommand {
  const job: TerminalJob = { command, args, cwd, env, killSignal };
  return {
    ...helperCommand("terminal/outside.ts", { [TERMINAL_VARIABLE]: JSON.stringify(job) }),
    streams: "terminal",
    killSignal: END_SIGNAL.name,
    wrappers: wrappers + 1,
  };
}

import { addressOf, call, libc, words } from "./system.ts";

const [SIGPIPE, SIG_DFL, CLOSE_RANGE_CLOEXEC] = [13, 0n, 4];

/** Returns a function that replaces this process with the command, which inherits only the three standard streams. */
export function prepareExec(command: string[], env: Record<string, string>): () => void {
  const texts = [command, Object.entries(env).map((pair) => pair.join("="))]
    .map((list) => list.map((text) => new TextEncoder().encode(`${text}\0`)));
  const [argv, environment] = texts.map((list) => words(...list.map(addressOf), 0));
  return () => {
    // Deno ignores this signal, and a program would inherit that.
    libc.signal(SIGPIPE, SIG_DFL);
    call("close_range", 3, 0xffffffff, CLOSE_RANGE_CLOEXEC);
    call("execve", texts[0]![0]!, argv!, environment!);
  };
}

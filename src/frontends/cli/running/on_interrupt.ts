/**
 * A signal that aborts on Ctrl-C, on SIGTERM, and by default when the terminal goes away. To listen for that would undo
 * nohup, which is known by its output not being the terminal.
 */
export function onInterrupt({ onHangup = Deno.stderr.isTerminal() } = {}): AbortSignal {
  const interrupted = new AbortController();
  const signals: Deno.Signal[] = Deno.build.os === "windows" ? ["SIGINT", "SIGBREAK"] : ["SIGINT", "SIGTERM"];
  if (Deno.build.os !== "windows" && onHangup) signals.push("SIGHUP");
  for (const signal of signals) Deno.addSignalListener(signal, () => interrupted.abort());
  return interrupted.signal;
}

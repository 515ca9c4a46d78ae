/**
 * A signal that aborts on Ctrl-C, on SIGTERM, and by default on SIGHUP. Listening for SIGHUP would defeat `nohup`, so
 * it is left out when stderr is not a terminal.
 */
export function onInterrupt({ onHangup = Deno.stderr.isTerminal() } = {}): AbortSignal {
  const interrupted = new AbortController();
  const signals: Deno.Signal[] = Deno.build.os === "windows" ? ["SIGINT", "SIGBREAK"] : ["SIGINT", "SIGTERM"];
  if (Deno.build.os !== "windows" && onHangup) signals.push("SIGHUP");
  for (const signal of signals) Deno.addSignalListener(signal, () => interrupted.abort());
  return interrupted.signal;
}

import { printableLine } from "../../../core/errors/printable.ts";
import { openHost } from "../../../host/open_host.ts";
import { Reloader } from "../../../host/reload/reloader.ts";
import { detachStderr } from "../../../platform/files/write_stderr.ts";
import { startWorker } from "../../cluster/start_worker.ts";
import { defineCommand } from "../command.ts";
import { BUDGET_FLAGS, budgets, HOST_FLAGS, hostOptions } from "../running/flags.ts";
import { onInterrupt } from "../running/on_interrupt.ts";
import { note, report } from "../terminal.ts";

const { state: _, ...FILE_FLAGS } = HOST_FLAGS;

export default defineCommand({
  operands: ["[PROGRAM]"],
  flags: {
    "expose": { value: "NAME", repeats: true, required: true, help: "The entries to serve, each as a workflow" },
    "host": { value: "ADDRESS", help: "Where to listen (default 127.0.0.1); any other needs --identity-key" },
    "port": { value: "N", atLeast: 0, help: "The port (default 9080); 0 takes a free one" },
    "identity-key": {
      value: "KEY",
      repeats: true,
      help: "Restate's public key; a request without its mark is refused",
    },
    ...FILE_FLAGS,
    ...BUDGET_FLAGS,
  },
  example: "touba worker ops.tb --manifest touba.manifest.json --expose Diagnose Recover",
  async run([program], flags): Promise<void> {
    const interrupted = onInterrupt();
    await using _log = detachStderr();
    const host = await openHost(hostOptions(program, { ...flags, state: "none" }));
    try {
      const worker = startWorker(host, {
        expose: flags.expose,
        hostname: flags.host ?? "127.0.0.1",
        port: flags.port ?? 9080,
        identityKeys: flags["identity-key"],
        budgets: budgets(flags),
        log: (line) => note(printableLine(line)),
      });
      using _watching = new Reloader(host, { note, report }).watch();
      note(`serving ${worker.workflows.join(", ")} to Restate on ${worker.url}`);
      if (!interrupted.aborted) await new Promise((stop) => interrupted.addEventListener("abort", stop));
      note("finishing the calls in hand");
      await worker.drain();
    } finally {
      report(await host.close());
    }
  },
});

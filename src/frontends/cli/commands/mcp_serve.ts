import { resolve } from "node:path";
import { printableLine } from "../../../core/errors/printable.ts";
import type { Log } from "../../../host/log.ts";
import { Reloader } from "../../../host/reload/reloader.ts";
import { RIGHTS } from "../../../host/rights.ts";
import { RunRecords } from "../../../host/run_records.ts";
import { RunService } from "../../../host/run_service.ts";
import { Scheduler } from "../../../host/scheduler/scheduler.ts";
import { Sweeper } from "../../../host/scheduler/sweeper.ts";
import { detachStderr } from "../../../platform/files/write_stderr.ts";
import { Gateway } from "../../mcp/serve/gateway.ts";
import { chooseEntries } from "../../mcp/serve/offers.ts";
import { serveStdio } from "../../mcp/serve/stdio.ts";
import { defineCommand, usageError } from "../command.ts";
import { describeNextSteps } from "../running/describe_questions.ts";
import { BUDGET_FLAGS, budgets, HOST_FLAGS, hostOptions } from "../running/flags.ts";
import type { LocalConsole } from "../running/local_console.ts";
import { onInterrupt } from "../running/on_interrupt.ts";
import { note, report } from "../terminal.ts";
import { GATEWAY_FLAGS, gatewayOptions } from "./mcp_flags.ts";

const MAX_NAMES_SHOWN = 20;

export default defineCommand({
  operands: ["[PROGRAM]"],
  flags: {
    "expose": { value: "NAME", repeats: true, help: "The program's tools, skills and strategies to offer" },
    "expose-module": { value: "MODULE", repeats: true, help: "Offer all those of a module" },
    ...GATEWAY_FLAGS,
    ...HOST_FLAGS,
    "as": { value: "NAME", help: "Who starts the runs, for approval policies" },
    ...BUDGET_FLAGS,
  },
  example: "touba mcp serve --manifest touba.manifest.json",
  async run([program], flags): Promise<void> {
    const service = await RunService.open(hostOptions(program, flags));
    await using log = new AsyncDisposableStack();
    try {
      const { host } = service;
      const entries = chooseEntries(host, flags.expose, flags["expose-module"]);
      if (entries.length + flags.server.length === 0 && !host.bound?.manifest.value.servers.size) {
        throw usageError(
          "nothing is offered unless it is named",
          "add --expose NAME or --expose-module MODULE, or give the manifest servers",
        );
      }
      // Hints need an absolute path, because the client chose the current folder and the operator's shell is elsewhere.
      const state = host.state && resolve(host.state);
      // Opening the journal now reports a fault once, instead of at each call.
      const store = state ? service.store : undefined;
      const logFault: Log = ({ diagnostics }) => report(diagnostics);
      const runs = store && new Scheduler(new RunRecords(store), service, { log: logFault });
      let localConsole: Promise<LocalConsole> | undefined;
      const gateway = new Gateway(service, runs, {
        ...gatewayOptions(flags),
        entries,
        consoleLink: runs && (async (runId) => {
          // Most sessions never need it, so it is loaded and served only when a prompt first does.
          localConsole ??= import("../running/local_console.ts")
            .then(({ serveLocalConsole }) =>
              serveLocalConsole(runs, { name: "touba", signer: { subject_ref: flags.as } })
            );
          return (await localConsole).linkTo(`/console/runs/${runId}`);
        }),
        budgets: budgets(flags),
        operator: {
          report,
          note: (line) => note(printableLine(line)),
          onRun(run): void {
            if (run.errors.length > 0) report(run.errors);
            // Any other run continues only if the client repeats its call, so the operator has nothing to do.
            if (run.phase !== "waiting" && run.phase !== "unresolved") return;
            for (const step of describeNextSteps(run, state)) note(step);
          },
        },
      });
      const reloader = new Reloader(host, { store, note, report, onManifest: (next) => gateway.prepareFor(next) });
      service.refresh = () => reloader.refresh();
      using _watching = reloader.watch();
      // Until here stderr is written synchronously, since a refusal to start ends the process.
      log.use(detachStderr());
      const names = gateway.offeredNames;
      note(
        printableLine(
          `serving over stdio: ${names.length > MAX_NAMES_SHOWN ? `${names.length} tools` : names.join(", ")}`,
        ),
      );
      if (runs) void new Sweeper(runs, service, logFault).run();
      const interrupted = onInterrupt({ onHangup: true });
      const hurry = new Promise((resolve) => interrupted.addEventListener("abort", resolve));
      await serveStdio(gateway, { subject_ref: flags.as, may: RIGHTS }, interrupted);
      // A write that is under way is left to finish, so that the client's repeat finds its result.
      await Promise.all([gateway.close(), runs?.drain(0, hurry), localConsole?.then((opened) => opened.close())]);
    } finally {
      report(await service.close());
    }
  },
});

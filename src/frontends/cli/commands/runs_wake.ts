import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import { runOnce } from "../../../host/run_once.ts";
import { optionsOf } from "../../../host/stored_setup.ts";
import { defineCommand } from "../command.ts";
import { LOG_FLAGS } from "../running/flags.ts";
import { onInterrupt } from "../running/on_interrupt.ts";
import { JOURNAL_FLAGS, withRecords } from "../running/stored_runs.ts";
import { print, report } from "../terminal.ts";

export default defineCommand({
  operands: [],
  flags: { ...JOURNAL_FLAGS, ...LOG_FLAGS },
  example: "touba runs wake --project /srv/desk",
  run: (_, flags) =>
    withRecords(flags, async (records) => {
      const signal = onInterrupt();
      let exitStatus = 0;
      for (const runId of records.dueOutsideServers()) {
        if (signal.aborted) break;
        try {
          const options = { ...optionsOf(records, records.get(runId)), handlerLogs: flags["handler-logs"] };
          const { result, warnings } = await runOnce(options, { resume: runId, phase: "waiting" }, { signal });
          print(`${runId} ${result.status} ${result.reason}`);
          report([...result.errors, ...warnings]);
          if (result.status === "failure") exitStatus = 1;
        } catch (thrown) {
          report(asToubaError(thrown).diagnostics);
          exitStatus = 1;
        }
      }
      return exitStatus;
    }, () => 0),
});

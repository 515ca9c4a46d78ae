import { defineCommand } from "../command.ts";
import { commandActor } from "../running/local_user.ts";
import { CONTINUE_FLAGS, continueRun } from "../running/stored_runs.ts";

export default defineCommand({
  operands: ["RUN_ID"],
  flags: { "as": { value: "NAME", help: "Who retries" }, ...CONTINUE_FLAGS },
  example: 'touba runs retry "$RUN_ID" --handler-logs',
  run: ([runId], flags) => continueRun(runId, flags, () => ({ retry: commandActor(flags.as) })),
});

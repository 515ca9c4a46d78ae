import { defineCommand } from "../command.ts";
import { describeNextSteps } from "../running/describe_questions.ts";
import { commandActor } from "../running/local_user.ts";
import { JOURNAL_FLAGS, withRecords } from "../running/stored_runs.ts";
import { note } from "../terminal.ts";

export default defineCommand({
  operands: ["RUN_ID"],
  flags: { "as": { value: "NAME", help: "Who cancels" }, ...JOURNAL_FLAGS },
  example: 'touba runs cancel "$RUN_ID" --as "$USER"',
  run: ([runId], flags) =>
    withRecords(flags, async (records) => {
      await records.cancel(runId, commandActor(flags.as));
      const report = records.report(records.get(runId));
      note(`run ${runId} ${report.status === "cancelled" ? "is cancelled" : `ended first: ${report.reason}`}`);
      for (const step of describeNextSteps(report, records.path)) note(`\n${step}`);
    }),
});

import { defineCommand } from "../command.ts";
import { commandActor } from "../running/local_user.ts";
import { CONTINUE_FLAGS, continueRun } from "../running/stored_runs.ts";

export default defineCommand({
  operands: ["RUN_ID", "TEXT"],
  flags: {
    "question": { value: "ID", help: "Which question; needed when several are pending" },
    "as": { value: "NAME", help: "Who answers" },
    ...CONTINUE_FLAGS,
  },
  example: 'touba runs answer "$RUN_ID" "the second invoice"',
  run: ([runId, text], flags) =>
    continueRun(runId, flags, () => ({ answer: { id: flags.question, text, ...commandActor(flags.as) } })),
});

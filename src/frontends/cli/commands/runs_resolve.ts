import type { Value } from "../../../core/air/model.ts";
import { defineCommand, usageError } from "../command.ts";
import { jsonFlag } from "../running/flags.ts";
import { commandActor } from "../running/local_user.ts";
import { CONTINUE_FLAGS, continueRun } from "../running/stored_runs.ts";

export default defineCommand({
  operands: ["RUN_ID"],
  flags: {
    "applied": { help: "The call took effect: go on with its result" },
    "result": { value: "FILE", help: "What the handler would have given, as JSON" },
    "result-json": { value: "TEXT", help: "The same, inline" },
    "not-applied": { help: "The call had no effect: make it again" },
    "failed": { help: "The call had no effect: fail it, so that its on failure block runs" },
    "effect": { value: "ID", help: "Which effect; needed when several are unknown" },
    "as": { value: "NAME", help: "Who found out" },
    ...CONTINUE_FLAGS,
  },
  example: `touba runs resolve "$RUN_ID" --applied --result-json '{"payment_id":"pay_81"}'\n` +
    'touba runs resolve "$RUN_ID" --not-applied',
  run: ([runId], flags) =>
    continueRun(runId, flags, () => {
      const result = jsonFlag(flags, "result", "ToolOutputSchemaInvalid");
      if (
        [flags.applied, flags["not-applied"], flags.failed].filter(Boolean).length !== 1 || (result && !flags.applied)
      ) {
        throw usageError(
          "say whether the call took effect",
          "give --applied with its --result-json, or --not-applied or --failed alone",
        );
      }
      const applied = { outcome: "applied", result: (result?.value ?? null) as Value } as const;
      return {
        answer: {
          id: flags.effect,
          ...commandActor(flags.as),
          resolution: flags.applied ? applied : { outcome: flags.failed ? "failed" : "not_applied" },
        },
      };
    }),
});

import { join } from "node:path";
import { REMEMBER_SCOPES } from "../../../core/authority/rules/remembering.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { isOver } from "../../../core/runtime/phase.ts";
import type { HumanDecision } from "../../../core/runtime/questions.ts";
import type { RunResult } from "../../../core/runtime/result.ts";
import type { Intervention } from "../../../host/intervention.ts";
import { RunRecords } from "../../../host/run_records.ts";
import { DEFAULT_STATE } from "../../../host/setup.ts";
import { optionsOf } from "../../../host/stored_setup.ts";
import { statIfPresent } from "../../../platform/files/write_file.ts";
import { type Command, defineCommand, type Flags, type FlagValues, usageError } from "../command.ts";
import { LOG_FLAGS } from "./flags.ts";
import { commandActor } from "./local_user.ts";
import { INTERACTIVE_FLAGS, runInteractively } from "./run_interactively.ts";

export const JOURNAL_FLAGS = {
  "state": { value: "FILE", help: "The journal (default .touba/state/runs.sqlite)" },
  "project": { value: "DIR", help: "Use this project's journal" },
} as const satisfies Flags;

export const CONTINUE_FLAGS = { ...JOURNAL_FLAGS, ...INTERACTIVE_FLAGS, ...LOG_FLAGS } as const satisfies Flags;

export function journalPath({ state, project = "." }: FlagValues<typeof JOURNAL_FLAGS>): string {
  return state ?? join(project, DEFAULT_STATE);
}

/** Opens the journal that the flags name. A missing journal is not created. */
export async function withRecords<T>(
  flags: FlagValues<typeof JOURNAL_FLAGS>,
  use: (records: RunRecords) => T | Promise<T>,
  absent?: () => T,
): Promise<T> {
  const path = journalPath(flags);
  if (!statIfPresent(path)) {
    if (absent) return absent();
    throw new ToubaError("RunNotFound", `there is no journal at ${path}`, {
      help: "go to the folder where the run started, or name its journal with --state FILE",
    });
  }
  const records = RunRecords.open(path);
  try {
    return await use(records);
  } finally {
    await records.close();
  }
}

/** Continues a stored run, with the files that it started with. */
export function continueRun(
  runId: string,
  flags: FlagValues<typeof CONTINUE_FLAGS>,
  intervene: () => Intervention = () => ({}),
): Promise<number> {
  return runInteractively(flags, () => {
    const intervention = intervene();
    return withRecords(flags, (records) => {
      const run = records.get(runId);
      const isResume = !intervention.answer && !intervention.retry;
      if (isResume && isOver(run)) {
        return { result: records.report(run) as RunResult, warnings: [], state: records.path };
      }
      return {
        options: { ...optionsOf(records, run), handlerLogs: flags["handler-logs"] },
        beginning: { resume: runId, phase: run.phase, ...intervention },
      };
    });
  });
}

/** `runs approve` and `runs reject`, which differ by one word. */
export function decisionCommand(decision: HumanDecision["decision"], example: string): Command {
  return defineCommand({
    operands: ["RUN_ID"],
    flags: {
      "approval": { value: "ID", help: "Which approval; needed when several are pending" },
      "as": { value: "NAME", help: "Who signs" },
      "role": { value: "ROLE", repeats: true, help: "The signer's roles" },
      "remember": { choices: REMEMBER_SCOPES, help: "With approve: do not ask again about calls like this one" },
      "comment": { value: "TEXT", help: "A comment that the program or the agent is told" },
      ...CONTINUE_FLAGS,
    },
    example,
    run([runId], flags): Promise<number> {
      if (decision === "rejected" && flags.remember) {
        throw usageError(
          "a rejection cannot be remembered",
          "leave out --remember, and forbid the call in the manifest",
        );
      }
      return continueRun(runId, flags, () => ({
        answer: {
          id: flags.approval,
          ...commandActor(flags.as),
          remember: flags.remember,
          decision: { decision, subject_ref: flags.as, roles: flags.role, comment: flags.comment },
        },
      }));
    },
  });
}

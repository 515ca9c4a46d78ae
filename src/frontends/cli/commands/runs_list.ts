import { printableLine } from "../../../core/errors/printable.ts";
import { PHASES } from "../../../core/runtime/phase.ts";
import { OlderPrograms } from "../../../host/older_programs.ts";
import type { RunFilter, RunRecords, RunSummary } from "../../../host/run_records.ts";
import { instantOf } from "../age.ts";
import { defineCommand } from "../command.ts";
import { JOURNAL_FLAGS, withRecords } from "../running/stored_runs.ts";
import { note, print, table } from "../terminal.ts";

type Listed = Omit<RunSummary, "id"> & { older_program: boolean };

export default defineCommand({
  operands: [],
  flags: {
    "phase": { choices: PHASES, help: "Only runs in this phase" },
    "status": { choices: ["success", "failure", "stopped", "cancelled"], help: "Only runs that ended or paused so" },
    "entry": { value: "REF", help: "Only runs of this entry, by name or ref" },
    "initiator": { value: "NAME", help: "Only runs that this name started" },
    "input": { value: "VALUE", help: "Only runs with this text or number among their inputs" },
    "since": { value: "TIME", help: "Only runs started since: 12h, 30d, 2030-01-31, 2030-01-31T09:00Z" },
    "until": { value: "TIME", help: "Only runs started before; a day means its start, in UTC" },
    "limit": { value: "N", atLeast: 1, help: "How many runs, newest first (default 100)" },
    "output": { choices: ["text", "json"], help: "A table (default) or JSON" },
    ...JOURNAL_FLAGS,
  },
  example: "touba runs list --phase waiting --since 7d",
  async run(_, flags): Promise<void> {
    const { phase, status, entry, initiator, input, limit = 100 } = flags;
    const [since, until] = (["since", "until"] as const).map((flag) =>
      flags[flag] === undefined ? undefined : instantOf(flag, flags[flag]).toISOString()
    );
    const runs = await withRecords(
      flags,
      (records) => list(records, { phase, status, entry, initiator, input, since, until, limit }),
      () => [],
    );
    if (flags.output === "json") return print(JSON.stringify(runs, null, 2));
    if (runs.length === 0) return note("no runs");
    print(table([["RUN", "STARTED", "STATUS", "REASON", "ENTRY", "PHASE", "NOTE"], ...runs.map(rowOf)]));
  },
});

async function list(records: RunRecords, filter: RunFilter): Promise<Listed[]> {
  const programs = new OlderPrograms(records);
  const listed: Listed[] = [];
  for (const run of records.list(filter)) {
    const { id: _, ...shown } = run;
    listed.push({ ...shown, older_program: await programs.isOnOne(run) });
  }
  return listed;
}

function rowOf(run: Listed): string[] {
  const notes = [
    ...run.older_program ? ["older program"] : [],
    ...run.stuck ? [`cannot go on: ${run.stuck.code}`] : [],
    ...run.wake_at ? [`wakes at ${run.wake_at}`] : [],
  ];
  return [run.run_id, run.created_at, run.status, run.reason ?? "", run.entry_ref, run.phase, notes.join("; ")]
    .map(printableLine);
}

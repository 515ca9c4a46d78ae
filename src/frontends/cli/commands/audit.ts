import { printableLine } from "../../../core/errors/printable.ts";
import { auditByStart, type AuditRow } from "../../../host/audit.ts";
import { type EventFilter, RunRecords } from "../../../host/run_records.ts";
import { instantOf } from "../age.ts";
import { defineCommand, type FlagValues, usageError } from "../command.ts";
import { onInterrupt } from "../running/on_interrupt.ts";
import { JOURNAL_FLAGS, journalPath, withRecords } from "../running/stored_runs.ts";
import { note, print, table } from "../terminal.ts";

export default defineCommand({
  operands: [],
  flags: {
    "since": { value: "AGE", help: "Only calls this recent (45s, 90m, 12h, 30d), or from this date on" },
    "tool": { value: "PATTERN", help: "Only these tools: a name, SERVER/NAME or a ref, where * is any text" },
    "as": { value: "NAME", help: "Only this caller's" },
    "refused": { help: "Only what a rule or a person refused" },
    "events": { help: "Print each event of the log as a line of JSON, and not where each call now stands" },
    "after": { value: "ID", atLeast: 0, help: "With --events: only those after this id" },
    "follow": { help: "With --events: keep printing new ones" },
    "values": { help: "Also show each call's arguments" },
    "output": { choices: ["text", "jsonl"], help: "A table (default), or a line of JSON for each call" },
    ...JOURNAL_FLAGS,
  },
  example: "touba audit --since 1d --refused\ntouba audit --events --after 120 --follow",
  async run(_, flags): Promise<void> {
    const filter = {
      since: flags.since && instantOf("since", flags.since).toISOString(),
      tool: flags.tool,
      initiator: flags.as,
      onlyRefused: flags.refused,
      withValues: flags.values,
    };
    if (flags.events) return await printEvents(flags, { ...filter, after: flags.after }, flags.follow);
    if (flags.after !== undefined || flags.follow) {
      throw usageError("--after and --follow are for events", "add --events");
    }
    const printCalls = flags.output === "jsonl" ? printJsonLines : printTable;
    await withRecords(flags, (records) => printCalls(auditByStart(records, filter)), () => printCalls([]));
  },
});

const HEADING = ["TIME", "CALLER", "TOOL", "VERDICT", "CODE", "APPROVER", "DURATION", "RUN"];
const PAGE = 1000;

function printJsonLines(pages: Iterable<object[]>): void {
  for (const page of pages) print(page.map((each) => printableLine(JSON.stringify(each))).join("\n"));
}

function printTable(pages: Iterable<AuditRow[]>): void {
  const widths: number[] = [];
  for (const page of pages) {
    const heading = widths.length > 0 ? [] : [[...HEADING, ..."arguments" in page[0]! ? ["ARGUMENTS"] : []]];
    print(table([...heading, ...page.map(cellsOf)], "", widths));
  }
  if (widths.length === 0) note("no calls");
}

async function printEvents(
  flags: FlagValues<typeof JOURNAL_FLAGS>,
  filter: Omit<EventFilter, "limit">,
  follows: boolean,
): Promise<void> {
  let { after } = filter;
  function catchUp(records: RunRecords): void {
    for (let page; (page = records.events({ ...filter, after, limit: PAGE })).length > 0; after = page.at(-1)!.id) {
      printJsonLines([page]);
    }
  }
  if (!follows) return await withRecords(flags, catchUp, () => {});
  // The journal is created if it is missing, since a log collector is often started before the server.
  const records = RunRecords.open(journalPath(flags));
  try {
    for await (const _ of records.changes(onInterrupt())) catchUp(records);
  } finally {
    await records.close();
  }
}

function cellsOf(row: AuditRow): string[] {
  return [
    row.time.replace(/\.\d+/, ""),
    row.caller ?? "-",
    row.tool.replace(/^tool:/, ""),
    row.verdict,
    [row.code ?? "-", row.host].filter(Boolean).join(" "),
    row.approver ?? "-",
    row.duration_ms === null ? "-" : `${Math.round(row.duration_ms)} ms`,
    row.run_id,
    JSON.stringify(row.arguments) ?? "",
  ].map(printableLine);
}

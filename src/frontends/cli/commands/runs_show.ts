import { printable, printableLine } from "../../../core/errors/printable.ts";
import { renderDiagnostic } from "../../../core/errors/render.ts";
import { tokensSpent } from "../../../core/runtime/agents/tokens.ts";
import type { RunReport } from "../../../core/runtime/result.ts";
import { OlderPrograms } from "../../../host/older_programs.ts";
import type { Action, CallValues, RunRecords, StoredRun } from "../../../host/run_records.ts";
import { defineCommand, usageError } from "../command.ts";
import { describeNextSteps } from "../running/describe_questions.ts";
import { JOURNAL_FLAGS, withRecords } from "../running/stored_runs.ts";
import { print, table } from "../terminal.ts";

type Row = [label: string, text: string];

export default defineCommand({
  operands: ["RUN_ID"],
  flags: {
    "output": {
      choices: ["text", "result", "trace", "json"],
      help: "A summary (default), the value, the trace, or all",
    },
    "values": { help: "Also its inputs, its calls' arguments and results, and what people answered" },
    ...JOURNAL_FLAGS,
  },
  example: 'touba runs show "$RUN_ID" --values\ntouba runs show "$RUN_ID" --output trace > trace.json',
  run([runId], flags): Promise<void> {
    const { output = "text", values } = flags;
    if (values && (output === "result" || output === "trace")) {
      throw usageError(`--output ${output} has no place for --values`, "use --output json, or leave --output out");
    }
    return withRecords(flags, async (records) => {
      const run = records.get(runId);
      const report = records.report(run);
      if (output === "text") return print(await summarize(records, run, report, values));
      const printed = output === "json"
        ? { ...report, ...values && { values: valuesOf(records, run) } }
        : report[output];
      print(printable(JSON.stringify(printed, null, 2)));
    });
  },
});

function valuesOf(records: RunRecords, run: StoredRun): object {
  return { inputs: run.spec?.inputs ?? null, calls: records.calls(run), actions: records.actions(run) };
}

async function summarize(records: RunRecords, run: StoredRun, report: RunReport, withValues: boolean): Promise<string> {
  const rows: Row[] = [
    ["run", run.run_id],
    ["entry", run.entry_ref],
    ["status", run.reason ? `${run.status} (${run.reason})` : run.status],
    ["phase", run.phase],
    ["started", run.initiator === null ? run.created_at : `${run.created_at} by ${run.initiator}`],
    ["updated", run.updated_at],
  ];
  if (await new OlderPrograms(records).isOnOne(run)) rows.push(["program", `older than today's (${run.air_digest})`]);
  const tokens = tokensSpent(report.trace.events);
  if (tokens) rows.push(["tokens", `${tokens.input_tokens} in, ${tokens.output_tokens} out`]);
  if (withValues) {
    rows.push(["inputs", run.spec ? JSON.stringify(run.spec.inputs) : "not kept, since they held a secret"]);
    for (const call of records.calls(run, report.trace.events)) rows.push(...callRows(call));
  }
  for (const { effect_id, outcome, receipt_ref = "" } of records.effects(run)) {
    rows.push(["effect", `${effect_id} ${outcome} ${receipt_ref}`]);
  }
  for (const action of records.actions(run)) rows.push(actionRow(action, withValues));
  for (const { text } of report.messages) rows.push(["shown", JSON.stringify(text)]);
  if (run.status === "success") rows.push(["result", JSON.stringify(report.result)]);

  // Handlers, models and callers wrote these texts, so they are escaped to keep one from faking a row.
  const facts = table(rows.map((row) => row.map(printableLine)));
  const errors = [...report.errors, ...run.stuck ? [run.stuck] : []].map((error) => renderDiagnostic(error));
  return [facts, ...errors, ...describeNextSteps(report, records.path)].join("\n\n");
}

function callRows({ key, tool_ref, arguments: args, result, error }: CallValues): Row[] {
  const rows: Row[] = [[
    "call",
    `${key} ${tool_ref} ${args === undefined ? "(arguments not kept)" : JSON.stringify(args)}`,
  ]];
  if (result !== undefined) rows.push(["  gave", JSON.stringify(result)]);
  if (error) rows.push(["  failed", `${error.code}: ${error.message}`]);
  return rows;
}

function actionRow({ kind, question_id, by, at, value }: Action, withValues: boolean): Row {
  const word = typeof value === "object" ? ("decision" in value ? value.decision : value.outcome) : undefined;
  const words = [question_id, word, by && `by ${by}`, at && `at ${at}`, withValues && JSON.stringify(value)];
  return [kind, words.filter(Boolean).join(" ")];
}

/** The business values of a stored run, which its trace never holds. None of them holds a secret. */

import type { Ref, Value } from "../../core/air/model.ts";
import type { Failure } from "../../core/runtime/failure.ts";
import type { Outcome } from "../../core/runtime/gate/outcome.ts";
import { answerKey, kindOfKey, outcomeKey, roundKey, siteKeyOf } from "../../core/runtime/journal_keys.ts";
import type { Answer, HumanDecision, Resolution } from "../../core/runtime/questions.ts";
import type { TraceEvent } from "../../core/runtime/trace.ts";
import type { RunSummary, StoredRun } from "./run_rows.ts";
import type { ActionKind, RunStore } from "./run_store.ts";

/** A tool call. With neither a `result` nor an `error`, it has not ended or its outcome is unknown. */
export interface CallValues {
  /** The part of its `call_id` after the run's id. */
  key: string;
  tool_ref: Ref;
  /** Absent if they were very large or held a secret. */
  arguments?: Value;
  result?: Value;
  error?: Pick<Failure, "code" | "message">;
}

export interface Action {
  kind: ActionKind;
  question_id: string | null;
  by: string | null;
  /** `null` for an answer that was given ahead or at a prompt. */
  at: string | null;
  /** What was answered. */
  value?: Answer;
}

type StoredRecord = { value: unknown; arguments?: Value };

const ACTION_KINDS = { approval: "decision", question: "answer", effect: "resolution" } as const;

/** In the order in which they started. */
export function callsOf(store: RunStore, run: StoredRun, events: TraceEvent[] = store.events(run)): CallValues[] {
  const records = recordsOf(store, run);
  const started = events.filter(({ kind, air_ref }) => kind === "call_started" && air_ref?.ref.startsWith("tool:"));
  return started.map((event) => {
    const key = siteKeyOf(event);
    const isEntry = event.payload.caller_ref === null;
    const args = isEntry ? run.spec?.inputs : records.get(roundKey(key, 1))?.arguments;
    // The records of a read that has succeeded may be gone.
    const outcome = isEntry && run.status === "success" ? { result: run.ending!.result } : lastOutcome(records, key);
    return { key, tool_ref: event.air_ref!.ref, arguments: args, ...outcome };
  });
}

/** What people did to a run, oldest first. */
export function actionsOf(store: RunStore, run: RunSummary): Action[] {
  const sql = "SELECT kind, question_id, who AS by, at FROM actions WHERE run = ? ORDER BY rowid";
  const noted = store.database.all<Action>(sql, run.id);
  const answers = [...recordsOf(store, run, "AND key > 'a'")].flatMap(([key, record]): Action[] => {
    const kind = ACTION_KINDS[kindOfKey(key) as keyof typeof ACTION_KINDS];
    const value = record.value as Answer;
    if (kind === undefined || (typeof value === "object" && "failure" in value)) return [];
    const { by = (value as HumanDecision).subject_ref ?? null, at = null } = noted.find((each) =>
      each.question_id === key
    ) ?? {};
    return [{ kind, question_id: key, by, at, value }];
  });
  const others = noted.filter(({ question_id }) => question_id === null).map((action) => ({ ...action }));
  return [...answers, ...others].sort((a, b) => (a.at ?? "").localeCompare(b.at ?? ""));
}

/** The text that was shown, if the event is for a `show`. */
export function shownText(
  { database }: RunStore,
  { id }: Pick<RunSummary, "id">,
  event: TraceEvent,
): string | undefined {
  if (event.kind !== "user_interaction_shown" || event.payload.interaction !== "show") return undefined;
  const sql = "SELECT value ->> 'text' AS text FROM records WHERE run = ? AND key = ?";
  return database.get<{ text: string | null }>(sql, id, siteKeyOf(event))?.text ?? undefined;
}

function recordsOf({ database }: RunStore, { id }: RunSummary, condition = ""): Map<string, StoredRecord> {
  type Row = { key: string; value: string; sum: number; arguments: string | null };
  const rows = database.all<Row>(
    `SELECT key, value, sum, arguments FROM records WHERE run = ? ${condition} ORDER BY rowid`,
    id,
  );
  return new Map(rows.map((row) => [row.key, {
    value: database.parse("a run's record", row.value, row.sum),
    arguments: row.arguments === null ? undefined : database.parse<Value>("a call's arguments", row.arguments),
  }]));
}

function lastOutcome(records: Map<string, StoredRecord>, call: string): Pick<CallValues, "result" | "error"> {
  let round = 1;
  while (records.has(roundKey(call, round + 1))) round++;
  const key = roundKey(call, round);
  const resolution = records.get(answerKey("effect", key))?.value as Resolution | undefined;
  if (resolution?.outcome === "applied") return { result: resolution.result };

  const verdict = records.get(key)?.value as { outcome?: Outcome } | undefined;
  const outcome = (records.get(outcomeKey(key))?.value ?? verdict?.outcome ?? verdict ?? {}) as Outcome;
  if ("value" in outcome) return { result: outcome.value };
  return "failure" in outcome ? { error: { code: outcome.failure.code, message: outcome.failure.message } } : {};
}

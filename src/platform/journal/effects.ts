import type { EffectReceipt } from "../../../sdk/wire.ts";
import { answerKey, outcomeKey, parseRoundKey } from "../../core/runtime/journal_keys.ts";
import type { RunSummary } from "./run_rows.ts";
import type { RunStore } from "./run_store.ts";

export type KnownEffect = Pick<EffectReceipt, "effect_id" | "outcome" | "receipt_ref">;

interface Row {
  key: string;
  dispatching: string | null;
  outcome: KnownEffect["outcome"] | null;
  receipt_ref: string | null;
}

const RECORDS = `
  SELECT key, value ->> 'dispatching' AS dispatching, value ->> 'receipt_ref' AS receipt_ref,
    coalesce(value ->> 'effect', replace(value ->> 'outcome', 'failed', 'not_applied'), iif(value ->> 'unsent', 'not_applied', NULL)) AS outcome
  FROM records WHERE run = ? ORDER BY length(key), key`;

/** What is known of each call that may have had an effect, over all its dispatches. */
export function effectsOf(store: RunStore, run: RunSummary): KnownEffect[] {
  const rows = store.database.all<Row>(RECORDS, run.id);
  const records = new Map(rows.map((row) => [row.key, row]));
  const effects = new Map<string, KnownEffect>();
  // A refused round sent nothing, but may still hold an operator's resolution of the round before it.
  const telling = rows.filter(({ key, dispatching }) => dispatching !== null || records.has(answerKey("effect", key)));
  for (const { key } of telling) {
    const effect_id = `${run.run_id}:${parseRoundKey(key)!.call}`;
    const reply = records.get(outcomeKey(key));
    // A later dispatch having no effect does not settle an earlier one that was lost.
    const isStillUnknown = effects.get(effect_id)?.outcome === "unknown" && reply?.outcome === "not_applied";
    const replied = isStillUnknown ? undefined : reply?.outcome;
    const outcome = records.get(answerKey("effect", key))?.outcome ?? replied ?? "unknown";
    effects.set(effect_id, { effect_id, outcome, receipt_ref: reply?.receipt_ref ?? undefined });
  }
  return [...effects.values()];
}

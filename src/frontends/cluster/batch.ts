/**
 * What a run keeps in Restate.
 *
 * Restate's journal is read by position, and the branches of a `parallel` reach theirs in no fixed order. So no step
 * has an entry of its own: each entry is a batch of whatever keyed records were ready. A replay reads the batches back
 * without the interpreter, which then finds its records by key, exactly as it does on SQLite.
 */
import { ToubaError } from "../../core/errors/touba_error.ts";
import type { RunResult } from "../../core/runtime/result.ts";
import type { TraceEvent } from "../../core/runtime/trace.ts";

export const BATCH_VERSION = "touba-restate-journal-v1";

/** Restate refuses a message of more than 32 MiB. One holds at most this much of records, an ending and events. */
export const MAX_RECORD_BYTES = 8 * 1024 * 1024;
export const MAX_EVENTS = 20_000;

/** A record with its value as JSON, or a key alone, which is to be forgotten. */
export type RecordChange = [key: string, json?: string];

export type RunEnding = Omit<RunResult, "trace">;

/**
 * The result type of each unresolved effect's tool. The worker that receives the resolution may run a newer program.
 */
export type ResultTypes = Record<string, string | null>;

export interface Batch {
  changes: RecordChange[];
  events: TraceEvent[];
  /** The running time of the whole run so far. */
  elapsed_ms: number;
  /** Present once the interpreter has gone as far as it can. */
  ending?: RunEnding;
  result_types?: ResultTypes;
}

/** All that the batches so far add up to. */
export class BatchHistory {
  readonly records = new Map<string, string>();
  readonly events: TraceEvent[] = [];
  elapsedMs = 0;

  add({ changes, events, elapsed_ms }: Batch): void {
    for (const [key, json] of changes) {
      if (json === undefined) this.records.delete(key);
      else this.records.set(key, json);
    }
    for (const event of events) this.events.push(event);
    this.elapsedMs = elapsed_ms;
  }
}

export function bytesOf(value: unknown): number {
  return new TextEncoder().encode(JSON.stringify(value)).length;
}

export function tooLarge(what: string): ToubaError {
  return new ToubaError("JournalUnavailable", `${what} takes more than the 8 MiB that a worker keeps in Restate`, {
    help: "have the tool store large data itself, and give a reference to it",
  });
}

import type { Ref } from "../../core/air/model.ts";
import type { Caller } from "../../core/authority/request.ts";
import type { Remembered } from "../../core/authority/rules/remembering.ts";
import { fanOutByKey } from "../../core/runtime/fan_out.ts";
import { isOutcomeKey, startedBranches } from "../../core/runtime/journal_keys.ts";
import type { Durability, FanOut, Journal, ReceivedAnswer } from "../../core/runtime/ports/journal.ts";
import type { Question } from "../../core/runtime/questions.ts";
import type { RunStore } from "./run_store.ts";
import type { RunWriter } from "./run_writer.ts";
import { SqliteToolUsage } from "./tool_usage.ts";

/** The record of a slower step is not batched, since that step would be costly to repeat. */
const QUICK_STEP_MS = 5;
/** Arguments are kept only for people to read, so larger ones are dropped to keep the journal small. */
const MAX_ARGUMENTS_LENGTH = 256 * 1024;

/** One run's records. They are read once, since nobody else writes them while this process owns the run. */
export class SqliteJournal implements Journal {
  readonly earlierKeys: string[];
  readonly #toReplay = new Map<string, unknown>();
  readonly #arguments = new Map<string, string>();
  readonly #started: Map<string, number>;
  #caughtUp: Promise<void> | undefined;

  /** `addProgress` gives the writer the run's new events. */
  constructor(
    private readonly store: RunStore,
    private readonly writer: RunWriter,
    private readonly addProgress: () => void = () => {},
  ) {
    const { database } = store;
    type Row = { key: string; value: string; sum: number };
    const rows = database.all<Row>("SELECT key, value, sum FROM records WHERE run = ?", writer.id);
    for (const { key, value, sum } of rows) this.#toReplay.set(key, database.parse("a run's record", value, sum));
    this.earlierKeys = [...this.#toReplay.keys()];
    this.#started = startedBranches(this.earlierKeys);
  }

  get usage(): SqliteToolUsage {
    return new SqliteToolUsage(this.store.database);
  }

  remembered(caller: Caller, tool: Ref): Remembered[] {
    return this.store.remembered.inConversation(caller, tool);
  }

  isRecorded(key: string): boolean {
    return this.#toReplay.size > 0 && this.#toReplay.has(key);
  }

  async once<T>(
    key: string,
    perform: () => T | Promise<T>,
    durability: Durability | "batched" = "process",
  ): Promise<T> {
    const { writer } = this;
    if (this.isRecorded(key)) return this.#replay(key);
    if (this.#toReplay.size > 0) await (this.#caughtUp ??= this.#letBranchesReplay());
    if (durability === "batched" ? writer.isBehind : writer.hasUnsaved && !isOutcomeKey(key)) await writer.save();
    const began = performance.now();
    const value = await perform();
    // A call with side effects is in the audit before it is sent, even if this process then crashes.
    if (durability === "machine" && !isOutcomeKey(key)) this.addProgress();
    if (durability !== "batched") await this.#record(key, value, durability);
    else if (performance.now() - began > QUICK_STEP_MS) await this.#record(key, value, "process");
    else writer.addToBatch(this.#insert(key, value));
    return value;
  }

  async answered<Q extends Question>({ id }: Q, ask: () => Promise<ReceivedAnswer<Q>>): Promise<ReceivedAnswer<Q>> {
    if (this.#toReplay.has(id)) return this.#replay(id);
    await this.writer.save();
    const answer = await ask();
    if (answer !== undefined) await this.#record(id, answer, "machine");
    return answer;
  }

  fanOut<T>(fan: FanOut<T>): Promise<PromiseSettledResult<T>[]> {
    return fanOutByKey(this, fan, this.#started.get(fan.key));
  }

  forget(key: string): void {
    const { writer, store } = this;
    writer.addToBatch(() => store.database.run("DELETE FROM records WHERE run = ? AND key = ?", writer.id, key));
  }

  keepArguments(key: string, json: string): void {
    if (json.length <= MAX_ARGUMENTS_LENGTH) this.#arguments.set(key, json);
  }

  /**
   * A record that cannot be written is dropped, as if its step had not happened. A side effect's outcome is retried.
   */
  #record(key: string, value: unknown, durability: Durability): Promise<void> {
    return this.writer.write(this.#insert(key, value), durability, {
      keepOnFailure: isOutcomeKey(key),
    });
  }

  #insert(key: string, value: unknown): () => void {
    const json = JSON.stringify(value);
    const args = this.#arguments.get(key);
    this.#arguments.delete(key);
    return () => this.store.addRecord(this.writer.id, key, json, args);
  }

  /** New work waits while other branches replay, so that it is checked against all that they have spent. */
  async #letBranchesReplay(): Promise<void> {
    for (let before = Infinity; this.#toReplay.size < before;) {
      before = this.#toReplay.size;
      await new Promise((resume) => setTimeout(resume));
    }
  }

  #replay<T>(key: string): T {
    const value = this.#toReplay.get(key) as T;
    this.#toReplay.delete(key);
    return value;
  }
}

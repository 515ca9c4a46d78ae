import type { Durability } from "../../core/runtime/ports/journal.ts";
import type { Database } from "./database.ts";

/** Past this many unsaved changes, a run waits for the journal. */
const MAX_UNSAVED = 10_000;

/** Part of a transaction. It is given the run's `id`. */
type Change = (run: number) => unknown;

/** Writes the changes of one run in the order in which they were made, as many to a commit as are ready. */
export class RunWriter {
  /** 0 until the run is stored. */
  id: number;
  #unsaved: { change: Change; durability: Durability; isOneStatement?: boolean }[] = [];
  #saving: Promise<void> | undefined;
  #hasFailed = false;
  readonly #saveBatch = (): void => {
    this.database.batches.delete(this.#saveBatch);
    this.save().catch(() => {});
  };

  /** A run that is not stored yet comes as the change that stores it, which then goes with its first others. */
  constructor(private readonly database: Database, private readonly run: number | (() => number)) {
    this.id = typeof run === "number" ? run : 0;
    database.commits.writers++;
    if (!this.isStored) database.batches.add(this.#saveBatch);
  }

  get isStored(): boolean {
    return this.id !== 0;
  }

  /** Whether nothing of the run is in the journal, or on its way there. */
  get isUntouched(): boolean {
    return !this.isStored && this.#saving === undefined;
  }

  get hasUnsaved(): boolean {
    return this.#unsaved.length > 0;
  }

  /** Whether even a step that is safe to repeat should wait for a save. */
  get isBehind(): boolean {
    return this.#hasFailed || this.#unsaved.length > MAX_UNSAVED;
  }

  /** Nothing waits for this change. If it cannot be written, the next save fails too. */
  addToBatch(change: Change): void {
    this.#unsaved.push({ change, durability: "process" });
    this.database.batches.add(this.#saveBatch);
  }

  /** Resolves once the change, and all before it, are committed. */
  async write(
    change: Change,
    durability: Durability,
    { keepOnFailure = false, isOneStatement = false } = {},
  ): Promise<void> {
    const entry = { change, durability, isOneStatement };
    this.#unsaved.push(entry);
    try {
      await this.save();
    } catch (thrown) {
      if (!keepOnFailure) this.#unsaved = this.#unsaved.filter((each) => each !== entry);
      throw thrown;
    }
  }

  /** Resolves once every change made so far is committed. */
  async save(): Promise<void> {
    const last = this.#unsaved.at(-1);
    while (last ? this.#unsaved.includes(last) : !this.isStored) await (this.#saving ??= this.#commit());
  }

  /** What is still unsaved is then written only if someone waits for it. */
  stopBatching(): void {
    this.database.batches.delete(this.#saveBatch);
  }

  close(): void {
    this.stopBatching();
    this.database.commits.writers--;
  }

  async #commit(): Promise<void> {
    const batch = new Set(this.#unsaved);
    const durability = this.#unsaved.some((each) => each.durability === "machine") ? "machine" : "process";
    const isOneStatement = this.isStored && batch.size === 1 && this.#unsaved[0]!.isOneStatement;
    try {
      this.id = await this.database.transaction(durability, () => {
        const id = typeof this.run === "function" && !this.isStored ? this.run() : this.id;
        for (const { change } of batch) change(id);
        return id;
      }, { isOwed: true, isOneStatement });
      this.#unsaved = this.#unsaved.filter((each) => !batch.has(each));
      this.#hasFailed = false;
    } catch (thrown) {
      this.#hasFailed = true;
      throw thrown;
    } finally {
      this.#saving = undefined;
    }
  }
}

import type { Durability } from "../../core/runtime/ports/journal.ts";
import type { Database } from "./database.ts";

/** Past this many unsaved changes, a run waits for the journal. */
const MAX_UNSAVED = 10_000;

/** Part of a transaction. */
type Change = () => unknown;

/** Writes the changes of one run in the order in which they were made, as many to a commit as are ready. */
export class RunWriter {
  #unsaved: { change: Change; durability: Durability }[] = [];
  #saving: Promise<void> | undefined;
  #hasFailed = false;
  readonly #saveBatch = (): void => {
    this.database.batches.delete(this.#saveBatch);
    this.save().catch(() => {});
  };

  /** `id` is the run's. */
  constructor(private readonly database: Database, readonly id: number) {
    database.commits.writers++;
  }

  get hasUnsaved(): boolean {
    return this.#unsaved.length > 0;
  }

  /** Whether even a step that is safe to repeat should wait for a save. */
  get isBehind(): boolean {
    return this.#hasFailed || this.#unsaved.length > MAX_UNSAVED;
  }

  /** Queues a change without waiting for it. If it cannot be written, the next save fails too. */
  addToBatch(change: Change): void {
    this.#unsaved.push({ change, durability: "process" });
    this.database.batches.add(this.#saveBatch);
  }

  /** Resolves once the change, and all before it, are committed. */
  async write(
    change: Change,
    durability: Durability,
    { keepOnFailure = false } = {},
  ): Promise<void> {
    const entry = { change, durability };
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
    while (last && this.#unsaved.includes(last)) await (this.#saving ??= this.#commit());
  }

  close(): void {
    this.database.batches.delete(this.#saveBatch);
    this.database.commits.writers--;
  }

  async #commit(): Promise<void> {
    const batch = new Set(this.#unsaved);
    const durability = this.#unsaved.some((each) => each.durability === "machine") ? "machine" : "process";
    try {
      await this.database.transaction(durability, () => batch.forEach(({ change }) => change()), { isOwed: true });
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

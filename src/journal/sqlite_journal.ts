import { fanOutByKey, startedBranches } from "../runtime/fan_out.ts";
import type { Durability, FanOut, Heard, Journal } from "../runtime/ports/journal.ts";
import type { Question } from "../runtime/questions.ts";
import type { Database } from "./database.ts";

/** One run's records. They are read once, since nobody else writes them while this process owns the run. */
export class SqliteJournal implements Journal {
  readonly earlierKeys: string[];
  readonly #toReplay = new Map<string, string>();
  readonly #started: Map<string, number>;

  constructor(private readonly database: Database, private readonly run: number) {
    const rows = database.all<{ key: string; value: string }>("SELECT key, value FROM records WHERE run = ?", run);
    for (const { key, value } of rows) this.#toReplay.set(key, value);
    this.earlierKeys = [...this.#toReplay.keys()];
    this.#started = startedBranches(this.earlierKeys);
  }

  async once<T>(key: string, perform: () => T | Promise<T>, durability: Durability = "process"): Promise<T> {
    if (this.#toReplay.size > 0 && this.#toReplay.has(key)) return this.#replay(key);
    const value = await perform();
    this.#record(key, value, durability);
    return value;
  }

  async answered<Q extends Question>({ id }: Q, ask: () => Promise<Heard<Q>>): Promise<Heard<Q>> {
    if (this.#toReplay.has(id)) return this.#replay(id);
    const answer = await ask();
    if (answer !== undefined) this.#record(id, answer, "machine");
    return answer;
  }

  fanOut<T>(fan: FanOut<T>): Promise<PromiseSettledResult<T>[]> {
    return fanOutByKey(this, fan, this.#started.get(fan.key));
  }

  forget(key: string): void {
    this.database.write("process", "DELETE FROM records WHERE run = ? AND key = ?", this.run, key);
  }

  #record(key: string, value: unknown, durability: Durability): void {
    this.database.write(durability, "INSERT INTO records VALUES (?, ?, ?)", this.run, key, JSON.stringify(value));
  }

  #replay<T>(key: string): T {
    const value = JSON.parse(this.#toReplay.get(key)!);
    this.#toReplay.delete(key);
    return value;
  }
}

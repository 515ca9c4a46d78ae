import type { Ref } from "../../air/model.ts";
import type { Caller } from "../../authority/request.ts";
import type { Remembered } from "../../authority/rules/remembering.ts";
import type { Failure } from "../failure.ts";
import type { Answer, Question } from "../questions.ts";
import type { ToolUsage } from "./tool_usage.ts";

/**
 * What makes a run resumable. The interpreter is deterministic, and whatever is not passes through here under a key
 * made of the call path. To resume is to run again from the start over the same journal.
 *
 * Everything recorded is plain JSON and holds no secret.
 */
export interface Journal {
  /** The keys that earlier attempts left. */
  readonly earlierKeys: readonly string[];

  /** What tools have used of their rate limits, across runs. Absent where nothing is shared between runs. */
  readonly usage?: ToolUsage;

  /** The remembered approvals for a tool in this caller's conversation. Absent where nothing is shared between runs. */
  remembered?(caller: Caller, tool: Ref): Remembered[];

  /** Whether `once` would replay the step at `key` instead of performing it. Call this before `once`. */
  isRecorded(key: string): boolean;

  /**
   * Returns what is recorded under `key`. If there is no record, it calls `perform` and records the result. Nothing is
   * recorded if `perform` throws.
   *
   * A step that is safe to repeat may be `"batched"`: the run continues while the record waits briefly for others. It
   * is still written in order, and before a step of any other kind is performed.
   */
  once<T>(key: string, perform: () => T | Promise<T>, durability?: Durability | "batched"): Promise<T>;

  /**
   * Returns the recorded answer to a question. If there is none, it calls `ask` and records what that returns. If that
   * gives no answer either, the journal may wait for one, or return `undefined`, which pauses the run.
   */
  answered<Q extends Question>(question: Q, ask: () => Promise<ReceivedAnswer<Q>>): Promise<ReceivedAnswer<Q>>;

  /**
   * Runs the branches of a `parallel` in index order, and starts none after one has rejected. Gives the outcomes of
   * those that started, once all have ended. The journal owns this because replay must start the same branches.
   */
  fanOut<T>(fan: FanOut<T>): Promise<PromiseSettledResult<T>[]>;

  /** Drops a record, so that a resume treats the step as if Touba had crashed during it. */
  forget(key: string): void;

  /** Keeps a call's arguments beside the record that is about to be made under `key`, for people to read. */
  keepArguments?(key: string, json: string): void;
}

/** An answer, the refusal of one that was given at once, or nothing yet. */
export type ReceivedAnswer<Q extends Question> = Answer<Q> | { failure: Failure } | undefined;

/** What a record must survive before the run continues: a crash of this process, or of the machine. */
export type Durability = "process" | "machine";

export interface FanOut<T> {
  /** Every key of a branch starts with `branchKey(key, index)` and a dot. */
  key: string;
  count: number;
  concurrency: number;
  branch(index: number, journal: Journal): Promise<T>;
}

import type { Agent, Callable } from "../air/model.ts";
import { join, type Label, whole } from "../authority/trust/labels.ts";
import { branchKey } from "./journal_keys.ts";
import type { Journal } from "./ports/journal.ts";

/** One invocation, or one branch of a `parallel` inside it. Its path is the same on every replay. */
export class Frame {
  /** The innermost agent that this frame works for. */
  readonly agent: { declaration: Agent; path: string } | undefined;
  /** Counts the side effects that may have happened in this frame or below. A failure after one cannot be caught. */
  effects = 0;
  /** The label of the latest call's result. When the invocation ends, it is the label of its own result. */
  resultLabel: Label;
  /** The untrusted data seen by the model that this frame works for. */
  steeredBy: Label;
  /** In the outermost frame, the untrusted data in what the run has shown or asked. */
  disclosed: Label;
  /** Who signed the last approval on the way here. */
  previousSigner: string | null;
  #keysTaken = 0;

  private constructor(
    readonly journal: Journal,
    readonly path: string,
    readonly depth: number,
    /** `undefined` outside the entry. */
    readonly owner: Callable | undefined,
    private readonly parent: Frame | undefined,
  ) {
    const entersAgent = owner?.kind === "agent" && depth !== parent?.depth;
    this.agent = entersAgent ? { declaration: owner, path } : parent?.agent;
    this.previousSigner = parent?.previousSigner ?? null;
    this.steeredBy = parent?.steeredBy;
  }

  static outermost(journal: Journal): Frame {
    return new Frame(journal, "", 0, undefined, undefined);
  }

  nextKey(): string {
    this.#keysTaken++;
    return this.path === "" ? `${this.#keysTaken}` : `${this.path}.${this.#keysTaken}`;
  }

  enter(callee: Callable, key: string): Frame {
    return new Frame(this.journal, key, this.depth + 1, callee, this);
  }

  branch(key: string, index: number, journal: Journal): Frame {
    return new Frame(journal, branchKey(key, index), this.depth, this.owner, this);
  }

  forbidFallback(): void {
    this.effects++;
    this.parent?.forbidFallback();
  }

  disclose(label: Label): void {
    if (label === undefined) return;
    if (this.parent) this.parent.disclose(label);
    else this.disclosed = join(this.disclosed, whole(label));
  }
}

import type { Change } from "../../core/authority/diff/rules.ts";

/** What a file of policy now says, beside what is in force. */
export interface Proposal {
  /** Names the file's content, so that an operator accepts the change that they were shown and no later one. */
  digest: string;
  changes: Change[];
  /** The digests of the text that is in force and of the new one, unless another file widens the policy too. */
  edit?: { from: string; to: string };
  apply(): void;
  /** Applies what only narrows, where a change that also widens can be taken apart. */
  narrow?(): void;
}

/** Throws if its owner could not go on under `next`. Otherwise it gives what makes the change. */
export type Prepare<Next> = (next: Next) => () => void;

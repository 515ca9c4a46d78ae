import type { Change } from "../../core/authority/diff/rules.ts";

/** A policy file's new content, compared with what is in force. */
export interface Proposal {
  /** Identifies the content, so that an operator accepts the change that they were shown and not a later one. */
  digest: string;
  changes: Change[];
  /** The digests of the text that is in force and of the new one, unless another file widens the policy too. */
  edit?: { from: string; to: string };
  apply(): void;
  /** Applies only the narrowing part of a change that also widens, if the two can be separated. */
  narrow?(): void;
}

/** Throws if the component could not work under `next`. Otherwise it returns a function that commits the change. */
export type Prepare<Next> = (next: Next) => () => void;

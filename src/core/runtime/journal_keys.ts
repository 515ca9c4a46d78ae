/**
 * The keys of a journal's records. They are a stored format, so every one is written and read here.
 *
 * A step's key K is its call path, such as `1.3.2`. Branch I of the `parallel` at K has the path `K-I`.
 *
 *     K             a text was shown, a question was put, the time was read, or a wait began
 *     K?            an approval was opened, and when
 *     K@            a provider's decision
 *     K-I.0         the branch was started
 *     K_N           the verdict on round N of a tool call; with effect contract `none`, the outcome too
 *     K_N!          otherwise the outcome, of a dispatch made only once that verdict is on disk
 *     approval-K    a person's decision; K is `K_N` for a tool's own policy
 *     question-K    a person's answer
 *     effect-K_N    what an operator found had become of a lost dispatch
 *     wait-K        a wait has ended
 *     retry-K_N     an operator asked for another round after this one had failed
 *
 * The one key with no path is `UNTRUSTED_INPUTS_KEY`.
 */

import type { TraceEvent } from "./trace.ts";

/** The label of the inputs that the manifest distrusts. */
export const UNTRUSTED_INPUTS_KEY = "untrusted-inputs";

export function branchKey(key: string, index: number): string {
  return `${key}-${index}`;
}

export function branchStartedKey(key: string, index: number): string {
  return `${branchKey(key, index)}.0`;
}

export function approvalOpenedKey(key: string): string {
  return `${key}?`;
}

export function providerDecisionKey(key: string): string {
  return `${key}@`;
}

export function roundKey(key: string, round: number): string {
  return `${key}_${round}`;
}

/** The key for the outcome of an announced dispatch. If only the announcement is recorded, the outcome is unknown. */
export function outcomeKey(roundKey: string): string {
  return `${roundKey}!`;
}

/** The id of a question, which is also the key of its answer. */
export function answerKey(kind: "approval" | "question" | "effect" | "wait", key: string): string {
  return `${kind}-${key}`;
}

/** The key of the step that a question belongs to. */
export function keyOfAnswer(id: string): string {
  return id.slice(id.indexOf("-") + 1);
}

export function retryKey(roundKey: string): string {
  return `retry-${roundKey}`;
}

/** The word that a key starts with, if it starts with one. */
export function kindOfKey(key: string): string | undefined {
  return /^[a-z]+/.exec(key)?.[0];
}

/** An event's id starts with the key of the step that it is about. */
export function siteKeyOf({ event_id }: TraceEvent): string {
  return event_id.slice(0, event_id.indexOf(":"));
}

/** The call and the round that a verdict's key names, or `undefined` for any other key. */
export function parseRoundKey(key: string): { call: string; round: number } | undefined {
  const match = /^(\d[^_]*)_(\d+)$/.exec(key);
  return match ? { call: match[1]!, round: Number(match[2]) } : undefined;
}

/** Each tool call has one such record, however many rounds it takes. */
export function isFirstRoundKey(key: string): boolean {
  return parseRoundKey(key)?.round === 1;
}

export function isOutcomeKey(key: string): boolean {
  return key.endsWith("!");
}

export function isProviderDecisionKey(key: string): boolean {
  return key.endsWith("@");
}

export function isInBranch(key: string): boolean {
  return /\d-\d+\./.test(key);
}

/** How many branches each `parallel` had started, by its key, going by the keys that were recorded. */
export function startedBranches(keys: Iterable<string>): Map<string, number> {
  const started = new Map<string, number>();
  for (const key of keys) {
    // Keys of answers, which start with a word, can be skipped: each has a sibling key that starts with the path.
    if (!/^\d/.test(key)) continue;
    for (const branch of key.matchAll(/-(\d+)\./g)) {
      const fan = key.slice(0, branch.index);
      started.set(fan, Math.max(started.get(fan) ?? 0, Number(branch[1]) + 1));
    }
  }
  return started;
}

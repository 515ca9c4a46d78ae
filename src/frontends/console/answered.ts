/** Each session's recent submissions, so that a double click acts only once and the person sees how it turned out. */

import { digest, type Flash } from "./sessions.ts";
import type { Visit } from "./visit.ts";

const MAX_KEPT = 60;

export interface Sent {
  runId: string;
  /** The question that it answered, if it did. */
  questionId?: string;
  headline?: string;
  outcome: Promise<Flash>;
  /** Set once it is recorded. */
  notice?: Flash;
}

/** Each session's submissions by digest, oldest first. */
const bySession = new WeakMap<object, Map<string, Sent>>();

export function cardId(runId: string, questionId: string): string {
  return `q${digest(`${runId} ${questionId}`).slice(0, 16)}`;
}

/** Calls `act`, unless this session has already sent the same form and that did not fail. */
export async function once(
  { session }: Visit,
  form: unknown,
  about: Omit<Sent, "outcome">,
  act: () => Promise<Flash>,
): Promise<Flash> {
  const kept = bySession.getOrInsert(session, new Map());
  const key = digest(JSON.stringify(form));
  const sent = kept.getOrInsertComputed(key, () => ({ ...about, outcome: act() }));
  if (kept.size > MAX_KEPT) kept.delete(kept.keys().next().value!);
  try {
    return sent.notice = await sent.outcome;
  } catch (thrown) {
    kept.delete(key);
    throw thrown;
  }
}

/** The questions that this session has answered, the latest first. */
export function answeredIn({ session }: Visit): Required<Sent>[] {
  return [...bySession.get(session)?.values() ?? []]
    .filter((sent): sent is Required<Sent> => sent.notice !== undefined && sent.questionId !== undefined).reverse();
}

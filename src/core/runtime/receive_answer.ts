import { isObject } from "../json/is_object.ts";
import { unlessAborted } from "./clock.ts";
import { type Failure, fromFailure, orFailure } from "./failure.ts";
import type { Frame } from "./frame.ts";
import type { Answer, Question } from "./questions.ts";
import type { Run } from "./run.ts";

/**
 * Gets the answer to a question, from the journal or from `ask`. A refused answer is recorded too, in case a fallback
 * catches the error. If the error ends the run, the record is dropped, so that a valid answer can still be given.
 */
export async function receiveAnswer<Q extends Question>(
  run: Run,
  frame: Frame,
  question: Q,
  ask: () => Promise<Answer<Q> | undefined>,
): Promise<Answer<Q> | undefined> {
  const received = await frame.journal.answered(question, () => orFailure(ask));
  if (!isRefusal(received)) return received;
  const error = fromFailure(received.failure);
  run.retryable.set(error, [question.id]);
  run.refusedAnswers.set(error, question);
  throw error;
}

/** Waits for a person's reply, with the run's clock stopped. */
export async function waitFor<T>({ clock }: Run, reply: Promise<T> | undefined): Promise<T | undefined> {
  return reply && await clock.whileStopped(() => unlessAborted(clock.signal, reply));
}

function isRefusal(received: unknown): received is { failure: Failure } {
  return isObject(received) && "failure" in received;
}

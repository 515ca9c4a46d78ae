import { refuseLeak } from "../authority/leaks/leaks.ts";
import { type Failure, fromFailure, orFailure } from "./failure.ts";
import type { Frame } from "./frame.ts";
import { Halt } from "./halt.ts";
import { answerKey } from "./journal_keys.ts";
import { receiveAnswer, waitFor } from "./receive_answer.ts";
import type { PendingInteraction } from "./questions.ts";
import { leakGuard, type Run } from "./run.ts";
import type { Site } from "./trace.ts";

export async function show(run: Run, frame: Frame, site: Site, interaction_ref: string, text: string): Promise<void> {
  await present(run, frame, site, text, () => run.prompter.show?.(text));
  run.messages.push({ interaction_ref, text });
  run.trace.emit("user_interaction_shown", site, { interaction_ref, interaction: "show", length: text.length });
}

export async function ask(
  run: Run,
  frame: Frame,
  site: Site,
  interaction_ref: string,
  prompt: string,
): Promise<string> {
  await present(run, frame, site, prompt);
  run.trace.emit("user_interaction_shown", site, { interaction_ref, interaction: "ask", length: prompt.length });
  const question: PendingInteraction = {
    kind: "interaction",
    id: answerKey("question", site.key),
    interaction_ref,
    prompt,
  };
  const answer = await receiveAnswer(run, frame, question, async () => {
    const text = run.presets.answer(question) ?? await waitFor(run, run.prompter.ask?.(question, run.clock.signal));
    refuseLeak(leakGuard(run), text, "SecretValueInUserInteraction", "the answer");
    return text;
  });
  if (answer !== undefined) return answer;
  run.unanswered.push(question);
  throw Halt.pauseFor(question);
}

/** Shows text to a person unless it holds a secret. The verdict is recorded, so that a replay takes the same path. */
async function present(run: Run, frame: Frame, site: Site, text: string, deliver?: () => void): Promise<void> {
  const verdict = await frame.journal.once<{ shown: true; text: string } | { failure: Failure }>(
    site.key,
    () =>
      orFailure(() => {
        refuseLeak(leakGuard(run), text, "SecretValueInUserInteraction", "a text for the user");
        deliver?.();
        return { shown: true as const, text };
      }),
  );
  if ("failure" in verdict) throw fromFailure(verdict.failure);
}

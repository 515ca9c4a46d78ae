import type { Ref } from "../core/air/model.ts";
import type { Question } from "../core/runtime/questions.ts";
import type { OpenQuestion, QuestionFilter } from "../platform/journal/open_questions.ts";
import { type Identity, may, refusalToAnswer, RIGHT_TO_ANSWER } from "./rights.ts";
import type { RunRecords } from "./run_records.ts";

const KINDS = Object.keys(RIGHT_TO_ANSWER) as Question["kind"][];

/** Up to this many, a count is of the questions themselves. Past it, it goes by roles alone. */
const MAX_EXACT_COUNT = 20;

type Page = Parameters<RunRecords["questions"]>[0];

/** What a caller can answer, oldest first. */
export function questionsFor(caller: Identity, records: RunRecords, page: Page): OpenQuestion[] {
  const found: OpenQuestion[] = [];
  for (let { after } = page; found.length < page.limit;) {
    const rows = records.questions({ ...narrowed(caller, page), after, limit: page.limit });
    found.push(...rows.filter(({ question }) => refusalToAnswer(caller, question) === undefined));
    if (rows.length < page.limit) break;
    after = rows.at(-1)!.seq;
  }
  return found.slice(0, page.limit);
}

export function countQuestionsFor(caller: Identity, records: RunRecords): number {
  const byRole = records.countQuestions(narrowed(caller, {}));
  return byRole > MAX_EXACT_COUNT ? byRole : questionsFor(caller, records, { limit: byRole }).length;
}

/** The tool or agent that a question is about, or else the run's entry. */
export function subjectOf({ entry_ref, question }: Pick<OpenQuestion, "entry_ref" | "question">): Ref {
  if (question.kind === "effect") return question.tool_ref;
  const named = question.kind === "approval" ? question.approval_ref.match(/^approval:((?:tool|agent):.+)/s) : null;
  return named?.[1] ?? entry_ref;
}

/** As much of the rule as the journal's own query can apply. */
function narrowed(caller: Identity, { kinds = KINDS }: QuestionFilter): QuestionFilter {
  return { kinds: kinds.filter((kind) => may(caller, RIGHT_TO_ANSWER[kind])), roles: caller.roles ?? [] };
}

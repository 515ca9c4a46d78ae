import type { Ref } from "../core/air/model.ts";
import { nameOf } from "../core/air/refs.ts";
import { headlineOf } from "../core/authority/rules/headline.ts";
import type { Question } from "../core/runtime/questions.ts";
import type { OpenQuestion, QuestionFilter } from "../platform/journal/open_questions.ts";
import { type HostRequest, REACH_HOST } from "./host_question.ts";
import { answerableBy, type Identity, refusalToAnswer } from "./rights.ts";
import type { RunRecords } from "./run_records.ts";

const KINDS: Question["kind"][] = ["approval", "interaction", "effect"];

const MAX_COUNT = 1000;
const MAX_PROMPT_LENGTH = 100;

type Page = Parameters<RunRecords["questions"]>[0];

/** What a caller can answer, oldest first. */
export function questionsFor(caller: Identity, records: RunRecords, page: Page): OpenQuestion[] {
  const found: OpenQuestion[] = [];
  for (let { after } = page; found.length < page.limit;) {
    const rows = records.questions({ ...page, ...narrowed(caller, page), after });
    found.push(...rows.filter((open) => refusalToAnswer(caller, open, open.question) === undefined));
    if (rows.length < page.limit) break;
    after = rows.at(-1)!.seq;
  }
  return found.slice(0, page.limit);
}

/** Stops counting at a thousand. */
export function countQuestionsFor(caller: Identity, records: RunRecords): number {
  return questionsFor(caller, records, { limit: MAX_COUNT, withoutValues: true }).length;
}

/** The tool or agent that a question is about, or else the run's entry. */
export function subjectOf({ entry_ref, question }: Pick<OpenQuestion, "entry_ref" | "question">): Ref {
  if (question.kind === "effect") return question.tool_ref;
  const named = question.kind === "approval" ? question.approval_ref.match(/^approval:((?:tool|agent):.+)/s) : null;
  return named?.[1] ?? entry_ref;
}

/** A question in one line. */
export function headlineOfQuestion(open: OpenQuestion): string {
  const { question } = open;
  if (question.kind === "interaction") {
    const { prompt } = question;
    return prompt.length > MAX_PROMPT_LENGTH ? `${prompt.slice(0, MAX_PROMPT_LENGTH).toWellFormed()}…` : prompt;
  }
  const shown = question.kind === "effect" ? question.arguments : question.context;
  if (open.entry_ref !== REACH_HOST.ref) return headlineOf(nameOf(subjectOf(open)), shown);
  const { process, host } = shown as HostRequest;
  return `Let ${process} reach ${host}?`;
}

/** Narrows the filter by the caller's rights, as far as the journal's query can. The rest is checked row by row. */
function narrowed(caller: Identity, { kinds = KINDS }: QuestionFilter): QuestionFilter {
  const isOwnOnly = kinds.every((kind) => answerableBy(caller, kind) !== "all");
  return {
    kinds: kinds.filter((kind) => answerableBy(caller, kind)),
    roles: caller.roles ?? [],
    initiator: isOwnOnly ? caller.subject_ref : undefined,
  };
}

import { html } from "hono/html";
import { moduleOf, nameOf } from "../../../core/air/refs.ts";
import type { Diagnostic } from "../../../core/errors/diagnostic.ts";
import { hasEnded } from "../../../core/runtime/phase.ts";
import type { RunReport } from "../../../core/runtime/result.ts";
import { may, mayAnswer, mayRead, maySeeOutcome, maySeeQuestion, refusalToAnswer } from "../../../host/rights.ts";
import type { Action, OpenQuestion, RunSummary, StoredRun } from "../../../host/run_records.ts";
import { formatDuration } from "../../../tooling/inspect/report.ts";
import { hasSeen, type Visit } from "../visit.ts";
import type { Draft } from "./cards.ts";
import { marked } from "./hidden.ts";
import type { Page } from "./layout.ts";
import { outcomeOf, outcomes } from "./outcomes.ts";
import {
  badge,
  type Content,
  empty,
  facts,
  form,
  heading,
  type Html,
  section,
  sentence,
  standingOf,
  time,
  who,
} from "./parts.ts";
import { questionCards } from "./question.ts";
import { timeline } from "./timeline.ts";
import { excerpt } from "./value.ts";

/** The most questions that one run's page shows. Answering one makes room for the next. */
const MAX_QUESTIONS = 50;

/** The page of one run. Someone who may not read the run sees only its questions for them, so a notice's link works. */
export async function runPage(visit: Visit, runId: string, draft?: Draft): Promise<Page> {
  const { caller, site, query } = visit;
  const summary = site.runs.summary(runId);
  const live = `/console/runs/${runId}?${query}`;
  const open = [
    ...site.runs.records.questions({ run: summary.id, limit: MAX_QUESTIONS }),
    ...resolvable(visit, summary),
  ];
  const cards = open.filter(({ question }) => maySeeQuestion(caller, summary, question));
  // The script takes from this list only what it puts on the cards.
  const questions = [
    await questionCards(visit, cards, { back: live, view: "run", draft }),
    visit.seenVersion && outcomes(visit),
  ];
  if (!mayRead(caller, summary)) {
    const body = html`
      <div id="summary" data-live>${forOutsider(visit, summary)}</div>
      ${questions}
      <div id="why-empty" data-live>${cards.length === 0 && whyNothingWaits(visit, summary, open)}</div>
    `;
    return { title: "Request", tab: "Inbox", live, body };
  }

  const run = { ...site.runs.records.get(runId), ...summary };
  const page = {
    title: nameOf(run.entry_ref),
    tab: "Activity",
    live: run.phase === "done" ? undefined : live,
  } as const;
  const version = [run.status, run.phase, run.stuck?.code, run.updated_at, run.elapsed_ms, cards.length].join();
  // A long trace is costly to render, and the script polls every few seconds.
  if (hasSeen(visit, version)) return { ...page, body: questions };

  const report = site.runs.records.report(run);
  const body = html`
    <div id="summary" data-live="${version}">${overview(visit, run, report)}</div>
    ${questions}
    <div id="history" data-live="${version}">
      ${values(visit, run, report)} ${decisions(visit, run)}
      ${report.trace.events.length > 0 && section("Timeline", timeline(visit, run, report.trace))}
    </div>
  `;
  return { ...page, body };
}

/** The calls of a failed run that an operator may resolve. The run does not wait for them, so no inbox lists them. */
function resolvable({ site }: Visit, { run_id, entry_ref, initiator, status, updated_at }: RunSummary): OpenQuestion[] {
  const effects = status === "failure" ? site.runs.records.get(run_id).ending?.resolvable_effects ?? [] : [];
  const asked = { seq: 0, run_id, entry_ref, initiator, asked_at: updated_at };
  return effects.slice(0, MAX_QUESTIONS).map((question) => ({ ...asked, question }));
}

/** Whoever may operate can act on a run that they cannot read, and whoever answered it is told how it went on. */
function forOutsider(visit: Visit, run: RunSummary): Html {
  const { caller, site: { runs: { records } } } = visit;
  const isOperator = may(caller, "operate");
  const hasAnswered = records.actions(run).some(({ by }) => by === caller.subject_ref);
  if (!isOperator && !hasAnswered) return heading("Request");
  return heading(nameOf(run.entry_ref), outcomeOf(run), isOperator && controls(visit, records.get(run.run_id)));
}

function whyNothingWaits({ caller, site }: Visit, run: RunSummary, [open]: OpenQuestion[]): Html {
  const title = "Nothing here waits for you";
  if (!mayAnswer(caller, run, open?.question.kind ?? "approval")) {
    return empty(title, "Your identity may not answer what this run asks.");
  }
  if (open) {
    return empty(
      "This is still open, for someone else",
      sentence(refusalToAnswer(caller, run, open.question)!.message),
    );
  }
  const last = site.runs.records.actions(run).at(-1);
  return empty(title, last ? sentence(`it was ${describeAction(last)}`) : "This run asks nothing now.");
}

function overview(visit: Visit, run: StoredRun, { errors, pending_waits: [wait] = [] }: RunReport): Html {
  const { entry_ref, initiator, created_at, elapsed_ms, run_id, stuck } = run;
  return html`
    <div class="heading">
      <h1>${nameOf(entry_ref)} <span class="muted">${moduleOf(entry_ref)}</span></h1>
      ${badge(standingOf(run))} ${may(visit.caller, "operate") && controls(visit, run)}
    </div>
    ${facts([
      ["Started by", who(initiator)],
      ["Started", time(created_at, "date")],
      ["Ran for", formatDuration(elapsed_ms)],
      wait && ["Waits until", time(wait.until, "date")],
      ["Run", html`<code>${run_id}</code>`],
    ])}
    ${(stuck ? [stuck] : errors).map((error) => failure(visit, run, error))}
  `;
}

function controls(visit: Visit, run: StoredRun): Html {
  // `seen` distinguishes a double click from a second try after the run has failed again.
  const post = (verb: string, content: Content): Html =>
    form(visit, `/runs/${run.run_id}/${verb}`, { seen: run.updated_at }, content);
  const isDue = run.served_by === null && run.wake_at !== null && Date.parse(run.wake_at) <= Date.now();
  const confirm = html`
    <p>It ends for good. What it has already done is not undone.</p>
    <button class="danger">Cancel the run</button>
  `;
  return html`
    <div class="buttons">
      ${(run.phase === "resumable" || isDue) && post("resume", html`<button>Resume</button>`)}
      ${run.ending?.retryable_calls && post("retry", html`<button>Retry the failed call</button>`)}
      ${!hasEnded(run) &&
        html`<details class="confirm"><summary class="button">Cancel…</summary>${post("cancel", confirm)}</details>`}
    </div>
  `;
}

function failure({ caller, site }: Visit, run: StoredRun, error: Diagnostic): Html {
  const { code, message, help } = site.disclose(error);
  const words = maySeeOutcome(caller, run) &&
    html`<span>${marked(sentence(message))}</span> <span>${sentence(help)}</span>`;
  return html`<p class="notice refused failure"><strong>${code}</strong> ${words}</p>`;
}

function values({ caller }: Visit, run: StoredRun, { status, result, messages }: RunReport): Html {
  const box = (heading: string, given: unknown): Html =>
    section(heading, html`<div class="card value">${excerpt(given)}</div>`);
  const seesOutcome = maySeeOutcome(caller, run);
  return html`
    <div class="columns">
      ${may(caller, "read_values") && run.spec && Object.keys(run.spec.inputs).length > 0 &&
        box("Inputs", run.spec.inputs)}
      ${seesOutcome && status === "success" && result !== null && box("Result", result)}
      ${seesOutcome && messages.length > 0 && box("Messages", messages.map(({ text }) => text))}
    </div>
  `;
}

function decisions(visit: Visit, run: StoredRun): Content {
  const rows = visit.site.runs.records.actions(run).map((action) => actionRow(visit, run, action));
  return rows.length > 0 && section("Decisions", html`<ol class="card actions">${rows}</ol>`);
}

function actionRow({ caller }: Visit, run: StoredRun, action: Action): Html {
  const { at, value } = action;
  const words = typeof value === "object" ? "comment" in value && value.comment : value;
  return html`
    <li>
      <span>${sentence(describeAction(action)).slice(0, -1)}</span> ${at && time(at, "date")}
      ${words && maySeeOutcome(caller, run) && html`<blockquote>${marked(words)}</blockquote>`}
    </li>
  `;
}

/** Such as "approved by treasury". */
export function describeAction(action: Action): string {
  return action.by ? `${verbOf(action)} by ${action.by}` : verbOf(action);
}

function verbOf({ kind, value }: Action): string {
  if (typeof value !== "object") return kind === "answer" ? "answered" : kind === "retry" ? "retried" : "cancelled";
  if ("decision" in value) return value.decision;
  return value.outcome === "applied" ? "settled as having taken effect" : "settled as having had no effect";
}

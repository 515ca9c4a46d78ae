/** The frame of a card: one thing that a run waits for, with all that a person needs to answer it. */

import { html } from "hono/html";
import { moduleOf, nameOf } from "../../../core/air/refs.ts";
import type { Question } from "../../../core/runtime/questions.ts";
import { headlineOfQuestion, subjectOf } from "../../../host/questions_for.ts";
import { may, mayRead, refusalToAnswer } from "../../../host/rights.ts";
import type { OpenQuestion } from "../../../host/run_records.ts";
import { toned } from "../../../tooling/inspect/report.ts";
import { cardId } from "../answered.ts";
import { hasSeen, type Visit } from "../visit.ts";
import { cardOf, type Draft } from "./cards.ts";
import { marked } from "./hidden.ts";
import { badge, type Content, facts, form, type Html, runLink, sentence, time, who } from "./parts.ts";

const HIDDEN_WARNING =
  "This holds characters that are invisible or change the direction of text. Each is shown as its code.";

const GLIMPSE_LENGTH = 200;

interface Placement {
  /** The address of the page that the cards are on. */
  back: string;
  view: "cards" | "list" | "run";
  draft?: Draft;
}

export async function questionCards(visit: Visit, questions: OpenQuestion[], placement: Placement): Promise<Html> {
  const cards = await Promise.all(questions.map((open) => questionCard(visit, open, placement)));
  return html`<div id="questions" class="questions ${placement.view}">${cards}</div>`;
}

async function questionCard(visit: Visit, open: OpenQuestion, { back, view, draft = {} }: Placement): Promise<Html> {
  const { run_id, entry_ref, initiator, asked_at, question } = open;
  const id = cardId(run_id, question.id);
  // A card never changes, so the script only needs to know that this one is still waiting.
  if (hasSeen(visit, id)) return html`<article id="${id}"></article>`;

  const card = await cardOf(visit, open, draft.id === question.id ? draft : {});
  const { kind, gist, shown, why = [], rows = [], verb, controls, buttons } = card;
  const [subject, headline] = [subjectOf(open), headlineOfQuestion(open)];
  const refusal = refusalToAnswer(visit.caller, open, question);
  const run = [nameOf(entry_ref), " ", html`<code>${run_id.slice(0, 8)}</code>`];
  const isLinked = mayRead(visit.caller, open) || may(visit.caller, "operate");
  const hasHidden = String(shown).includes("<mark>");
  const isUntrusted = question.kind === "approval" && question.causes?.some(({ kind }) => kind === "untrusted_data");
  // A row of the list can be approved without opening it, so the warnings go in its header.
  const warnings = [hasHidden && "Hidden characters", isUntrusted && "Untrusted data"];
  const title = view === "list"
    ? [marked(headline), !gist && glimpse(question)]
    : card.title ?? html`${nameOf(subject)} <span class="muted">${moduleOf(subject)}</span>`;
  const top = html`
    <h2>${title}</h2>
    ${view === "list" && initiator && html`<span class="muted small">${who(initiator)}</span>`}
    ${warnings.map((warning) => warning && badge(toned("refused", warning)))}
    ${gist && badge(toned("muted", gist))} <span class="standing">${badge(kind)}</span>
  `;
  const answer = html`
    <div class="controls">${controls}</div>
    <div class="decision">
      <p class="said" role="status"></p>
      <div class="buttons">${buttons}</div>
    </div>
  `;
  const rest = html`
    <div class="body">
      <aside>
        ${facts([
          why.length > 0 && ["Why", why.map((each) => html`<p>${sentence(each)}</p>`)],
          ["Asked by", [who(initiator), ", ", time(asked_at)]],
          ...rows,
          view !== "run" && ["Run", isLinked ? runLink(run_id, run) : run],
        ])}
      </aside>
      <div class="value">${hasHidden && html`<p class="notice open">${HIDDEN_WARNING}</p>`} ${shown}</div>
    </div>
    ${refusal
      ? html`<p class="controls muted">You cannot answer this. ${sentence(refusal.message)}</p>`
      : form(visit, `/runs/${run_id}/${verb}`, { id: question.id, back }, answer)}
  `;
  const choice = question.kind === "approval" &&
    html`<input type="checkbox" class="choose scripted" aria-label="Select ${headline}">`;
  return html`
    <article id="${id}" class="question card" tabindex="-1">
      ${view === "list"
        ? html`${choice}<details><summary class="head">${top}</summary>${rest}</details>`
        : html`<header class="head">${top}</header>${rest}`}
    </article>
  `;
}

/** The start of the arguments. A headline names only paths and hosts, and would leave out a payment's amount. */
function glimpse(question: Question): Content {
  if (question.kind === "interaction") return undefined;
  const written = JSON.stringify(question.kind === "effect" ? question.arguments : question.context);
  const start = written.length > GLIMPSE_LENGTH ? `${written.slice(0, GLIMPSE_LENGTH).toWellFormed()}…` : written;
  return html`<span class="glimpse">${marked(start)}</span>`;
}

import { html } from "hono/html";
import type { RunSummary } from "../../../host/run_records.ts";
import { answeredIn, cardId } from "../answered.ts";
import type { Visit } from "../visit.ts";
import { marked } from "./hidden.ts";
import { badge, type Html, runLink, section, standingOf } from "./parts.ts";

/** A run's state and its error's code. Neither is a business value, so whoever answered it may see them. */
export function outcomeOf(run: RunSummary): Html {
  const standing = standingOf(run);
  return badge(run.status === "failure" ? { ...standing, text: `${standing.text}: ${run.reason}` } : standing);
}

/** What became of each question that this person has answered. The script copies it onto the question's card. */
export function outcomes(visit: Visit): Html {
  const { runs } = visit.site;
  const rows = answeredIn(visit).filter(({ runId }) => runs.records.has(runId))
    .map(({ runId, questionId, headline, notice }) =>
      html`
        <li data-card="${cardId(runId, questionId)}">
          <span>${notice.text} ${runLink(runId, marked(headline))}</span> ${outcomeOf(runs.summary(runId))}
        </li>
      `
    );
  const list = rows.length > 0 && section("What you decided", html`<ol class="card actions">${rows}</ol>`);
  return html`<div id="outcomes" data-live>${list}</div>`;
}

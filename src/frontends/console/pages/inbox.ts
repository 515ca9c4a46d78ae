import { html } from "hono/html";
import { questionsFor } from "../../../host/questions_for.ts";
import { may } from "../../../host/rights.ts";
import type { Visit } from "../visit.ts";
import type { Page } from "./layout.ts";
import { empty, heading, numberCursor, pager } from "./parts.ts";
import { questionCard } from "./question.ts";

const PAGE_SIZE = 20;

export function inboxPage(visit: Visit): Page {
  const { caller, site: { runs: { records } }, query } = visit;
  const found = questionsFor(caller, records, { after: numberCursor(visit), limit: PAGE_SIZE + 1 });
  const shown = found.slice(0, PAGE_SIZE);
  const roles = caller.roles?.length ? `, as ${caller.roles.join(" and ")}` : "";
  const whenEmpty = may(caller, "decide", "operate")
    ? "Approvals, questions and calls of unknown outcome appear here as they come."
    : "Your identity may neither decide nor operate, so nothing is ever put to it.";
  const body = html`
    ${heading("Inbox", html`<p>What waits for you${roles}. Oldest first.</p>`)}
    <div id="questions" class="questions" data-list>${shown.map((open) => questionCard(visit, open, "inbox"))}</div>
    ${empty("Nothing waits for you", whenEmpty)}
    ${pager(visit, found.length > PAGE_SIZE ? shown.at(-1)!.seq : undefined, ["Back to the oldest", "Later ones"])}
  `;
  return { title: "Inbox", tab: "Inbox", body, live: `/console?${query}` };
}

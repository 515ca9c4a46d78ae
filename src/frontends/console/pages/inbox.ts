import { html } from "hono/html";
import { questionsFor } from "../../../host/questions_for.ts";
import { may, RIGHTS_TO_DECIDE } from "../../../host/rights.ts";
import type { Visit } from "../visit.ts";
import type { Page } from "./layout.ts";
import { outcomes } from "./outcomes.ts";
import { empty, heading, inboxViews, numberCursor, pager } from "./parts.ts";
import { questionCards } from "./question.ts";

const PAGE_SIZES = { cards: 20, list: 50 };

const KEYS = { "j k": "move", o: "open", x: "select", a: "approve", r: "reject", c: "comment" };

const SEVERAL = html`
  <div id="several" class="several scripted">
    <label class="choice"><input type="checkbox" id="all">Select all</label>
    <button class="primary" value="approved" data-verb="Approve" disabled>Approve 0</button>
    <button class="danger" value="rejected" data-verb="Reject" disabled>Reject 0</button>
  </div>
`;

export async function inboxPage(visit: Visit): Promise<Page> {
  const { caller, site: { runs: { records } }, query } = visit;
  const view = query.get("view") === "list" ? "list" : "cards";
  const found = questionsFor(caller, records, { after: numberCursor(visit), limit: PAGE_SIZES[view] + 1 });
  const shown = found.slice(0, PAGE_SIZES[view]);
  const roles = caller.roles?.length ? `, as ${caller.roles.join(" and ")}` : "";
  const whenEmpty = may(caller, ...RIGHTS_TO_DECIDE, "operate")
    ? "Approvals, questions and calls of unknown outcome appear here as they come."
    : "Your identity may neither decide nor operate, so nothing is ever put to it.";
  const keys = Object.entries(KEYS).filter(([key]) => view === "list" || !"ox".includes(key))
    .map(([key, verb]) => html`<span><kbd>${key}</kbd> ${verb}</span>`);
  const live = `/console?${query}`;
  const body = html`
    ${heading(
      "Inbox",
      inboxViews(view === "list" ? "List" : "Cards"),
      html`<p>What waits for you${roles}. Oldest first. <span class="keys scripted">${keys}</span></p>`,
    )}
    ${view === "list" && SEVERAL} ${await questionCards(visit, shown, { back: live, view })}
    ${empty("Nothing waits for you", whenEmpty)}
    ${pager(visit, found.length > shown.length ? shown.at(-1)!.seq : undefined, ["Back to the oldest", "Later ones"])}
    ${outcomes(visit)}
  `;
  return { title: "Inbox", tab: "Inbox", body, live };
}

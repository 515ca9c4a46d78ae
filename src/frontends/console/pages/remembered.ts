import { html } from "hono/html";
import { describeRememberable } from "../../../core/authority/rules/remembering.ts";
import { type RememberedAnswer, rememberedAnswers } from "../../../host/remember.ts";
import { mayForget, maySeeAllQuestions } from "../../../host/rights.ts";
import type { Visit } from "../visit.ts";
import { marked } from "./hidden.ts";
import type { Page } from "./layout.ts";
import { type Content, empty, form, heading, inboxViews, section, table, time, who } from "./parts.ts";

export function rememberedPage(visit: Visit): Page {
  const { caller, site } = visit;
  const answers = rememberedAnswers(site.runs.records)
    .filter((answer) => mayForget(caller, answer) || maySeeAllQuestions(caller));
  function list(title: string, scope: RememberedAnswer["scope"]): Content {
    const rows = answers.filter((answer) => answer.scope === scope).map((answer) => row(visit, answer));
    const columns = ["Goes ahead unasked", scope === "always" ? "Kept in" : "For", "Approved by", "Action"];
    return rows.length > 0 && section(title, table("list remembered", columns, rows));
  }
  const body = [
    heading(
      "Inbox",
      inboxViews("Remembered"),
      html`<p>Once an answer is taken back, the next such call asks again.</p>`,
    ),
    list("Always", "always"),
    list("For one conversation", "conversation"),
    answers.length === 0 &&
    empty("Nothing is remembered", "What you approve for a conversation, or always, is listed here."),
  ];
  return { title: "Remembered answers", tab: "Inbox", body };
}

function row(visit: Visit, remembered: RememberedAnswer): Content[] {
  const { id, answer, manifest, initiator, conversation, by, at } = remembered;
  const name = conversation?.match(/^header:(.*)/)?.[1];
  return [
    html`<code>${marked(describeRememberable(answer))}</code>`,
    manifest === null ? [who(initiator), html`<small>${name}</small>`] : manifest.split(/[\\/]/).at(-1),
    [html`<span class="narrow">approved by </span>`, who(by), ", ", time(at)],
    mayForget(visit.caller, remembered) &&
    form(visit, "/remembered/forget", { id: String(id), at }, html`<button>Take back</button>`),
  ];
}

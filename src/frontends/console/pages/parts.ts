/** The small pieces that several pages share. `html` escapes every interpolated value that it did not make itself. */

import { html } from "hono/html";
import type { RunSummary } from "../../../host/run_records.ts";
import { asPhrase, type Phrase, toned } from "../../../tooling/inspect/report.ts";
import type { Visit } from "../visit.ts";

export type Html = ReturnType<typeof html>;
export type Content = Html | string | number | false | null | undefined | Content[];

/** A first word that is a name, such as `read_file`, keeps its case. */
export function sentence(text: string): string {
  return text.replace(/^[a-z](?=[a-z]*(?: |$))/, (letter) => letter.toUpperCase()) + (/[.?!]$/.test(text) ? "" : ".");
}

/** The script rewrites it in the reader's own time zone, either relative to now or as a date. */
export function time(instant: string, style: "relative" | "date" = "relative"): Html {
  return html`<time class="${style}" datetime="${instant}">${instant.slice(0, 19).replace("T", " ")} UTC</time>`;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function folded(summary: string, content: Content): Html {
  return html`<details class="folded"><summary>${summary}</summary>${content}</details>`;
}

/** Renders a phrase, showing any timestamp in it in the reader's time zone. */
export function phrase(item: string | Phrase): Html {
  const { tone, text } = asPhrase(item);
  const pieces = text.split(/(\d{4}-\d\d-\d\dT[\d:.]+Z)/).map((piece, index) =>
    index % 2 ? time(piece, "date") : piece
  );
  return html`<span class="${tone}">${pieces}</span>`;
}

export function badge({ tone, text }: Phrase): Html {
  return html`<span class="badge ${tone}">${text}</span>`;
}

export function navLink(href: string, isCurrent: boolean, label: Content): Html {
  return html`<a href="${href}" aria-current="${isCurrent ? "page" : "false"}">${label}</a>`;
}

export function inboxViews(current: "Cards" | "List" | "Remembered"): Html {
  const views = Object.entries({ Cards: "", List: "?view=list", Remembered: "/remembered" });
  const links = views.map(([name, path]) => navLink(`/console${path}`, name === current, name));
  return html`<nav class="switch" aria-label="Views">${links}</nav>`;
}

export function runLink(runId: string, label: Content): Html {
  return html`<a href="/console/runs/${encodeURIComponent(runId)}">${label}</a>`;
}

/** Who started a run. The server's own token, and a command given no `--as`, name nobody. */
export function who(name: string | null | undefined): Html {
  return name ? html`<bdi>${name}</bdi>` : html`<span class="muted">unnamed</span>`;
}

export function standingOf({ status, phase, reason }: Pick<RunSummary, "status" | "phase" | "reason">): Phrase {
  if (phase === "running") return toned("plain", status === "queued" ? "Queued" : "Running");
  if (phase === "waiting") return toned("open", "Waiting");
  if (phase === "unresolved") return toned("refused", "Outcome unknown");
  if (status === "success") return toned("guarded", "Succeeded");
  if (status === "failure") return toned("refused", "Failed");
  if (phase === "resumable") return toned("open", "Interrupted");
  if (status === "cancelled") return toned("muted", "Cancelled");
  if (reason === "human_approval_rejected") return toned("muted", "Rejected");
  return toned("muted", reason === "human_approval_expired" ? "Expired" : "Stopped");
}

export function form({ csrf }: Visit, action: string, hidden: Record<string, string>, content: Content): Html {
  const fields = Object.entries({ csrf, ...hidden });
  return html`
    <form method="post" action="/console${action}">
      ${fields.map(([name, value]) => html`<input type="hidden" name="${name}" value="${value}">`)} ${content}
    </form>
  `;
}

export function facts(pairs: ([label: string, value: Content] | false | null | undefined)[]): Html {
  const shown = pairs.filter((pair) => Array.isArray(pair));
  return html`<dl class="facts">${
    shown.map(([label, value]) =>
      html`
        <div>
          <dt>${label}</dt>
          <dd>${value}</dd>
        </div>
      `
    )
  }</dl>`;
}

/** On a narrow screen each row becomes a block, and each cell is labelled by its column. */
export function table(style: string, columns: string[], rows: Content[][]): Html {
  const cell = (content: Content, index: number): Html => html`<td data-label="${columns[index]}">${content}</td>`;
  return html`
    <div class="card">
      <table class="${style}">
        <thead>
          <tr>${columns.map((column) => html`<th scope="col">${column}</th>`)}</tr>
        </thead>
        <tbody>${rows.map((cells) => html`<tr>${cells.map(cell)}</tr>`)}</tbody>
      </table>
    </div>
  `;
}

/** `extra` stands beside the title, or under it if it is a paragraph. */
export function heading(title: Content, ...extra: Content[]): Html {
  return html`
    <div class="heading">
      <h1>${title}</h1>
      ${extra}
    </div>
  `;
}

export function section(title: string, content: Content): Html {
  return html`<section><h2>${title}</h2>${content}</section>`;
}

export function empty(title: string, text: string): Html {
  return html`
    <div class="empty card">
      <h2>${title}</h2>
      <p>${text}</p>
    </div>
  `;
}

/** Links to the first page of a list and to the next one, under the same filters. */
export function pager({ query }: Visit, next: string | number | undefined, labels: [string, string]): Html {
  function link(cursor: typeof next, label: string): Html {
    const target = new URLSearchParams(query);
    if (cursor === undefined) target.delete("cursor");
    else target.set("cursor", String(cursor));
    return html`<a class="button" href="?${target.toString()}">${label}</a>`;
  }
  const links = [query.has("cursor") && link(undefined, labels[0]), next !== undefined && link(next, labels[1])];
  return html`<div id="pager" class="pager" data-live="${next}">${links}</div>`;
}

export function numberCursor({ query }: Visit): number | undefined {
  const cursor = query.get("cursor") ?? "";
  return /^\d{1,15}$/.test(cursor) ? Number(cursor) : undefined;
}

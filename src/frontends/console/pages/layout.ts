import { html, raw } from "hono/html";
import { countQuestionsFor } from "../../../host/questions_for.ts";
import { may } from "../../../host/rights.ts";
import type { Flash } from "../sessions.ts";
import type { Visit } from "../visit.ts";
import { type Content, form, type Html, navLink } from "./parts.ts";

export const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">\
<rect width="32" height="32" rx="8" fill="#0a6f55"/>\
<path d="M9 24v-9a7 7 0 0 1 14 0v9M16 17v7" fill="none" stroke="#fff" stroke-width="2.6" stroke-linecap="round"/></svg>`;

export interface Page {
  title: string;
  tab?: "Inbox" | "Activity" | "Authority" | "Keys";
  body: Content;
  /** The address at which the script finds a fresh copy. A page without one stays as it is. */
  live?: string;
  /** Style rules of this page alone, which Touba wrote. */
  rules?: string;
}

export function layout({ title, tab, body, live, rules }: Page, visit: Visit | undefined): Html {
  const waiting = visit ? countQuestionsFor(visit.caller, visit.site.runs.records) : 0;
  const count = waiting > 999 ? "999+" : waiting > 0 ? String(waiting) : "";
  return html`
    <!DOCTYPE html>
    <html lang="en">
      <head>
        <meta charset="utf-8">
        <meta name="viewport" content="width=device-width, initial-scale=1">
        <title>${count && `(${count}) `}${title} · Touba</title>
        <link rel="icon" href="/console/icon.svg">
        <link rel="stylesheet" href="/console/style.css">
        ${rules && raw(`<style>${rules}</style>`)}
        <script src="/console/script.js" defer></script>
      </head>
      <body>
        ${visit && header(visit, tab, count)}
        <main id="main" data-source="${live}">
          <p id="connection" role="status"></p>
          ${visit?.notice && notice(visit.notice)} ${body}
        </main>
      </body>
    </html>
  `;
}

function header(visit: Visit, current: Page["tab"], count: string): Html {
  const { caller, site } = visit;
  const tab = (name: Page["tab"], path: string, extra?: Html): Html =>
    navLink(`/console${path}`, name === current, [name, extra]);
  const icon = html`<img src="/console/icon.svg" alt="" width="26" height="26">`;
  const signOut = html`<bdi>${caller.subject_ref ?? "Server token"}</bdi><button class="quiet">Sign out</button>`;
  return html`
    <header class="top">
      <a class="skip button" href="#main">Skip to the content</a>
      <a class="brand" href="/console">${icon}Touba <span>${site.name}</span></a>
      <nav aria-label="Sections">
        ${tab("Inbox", "", html`<span id="count" class="count" data-live="${count}">${count}</span>`)}
        ${may(caller, "read", "read_all") && tab("Activity", "/runs")}
        ${may(caller, "read_all", "operate") && tab("Authority", "/authority")}
        ${may(caller, "start") && caller.subject_ref !== undefined && site.accounts?.() && tab("Keys", "/keys")}
      </nav>
      ${form(visit, "/sign-out", {}, signOut)}
    </header>
  `;
}

export function notice({ tone, text, help }: Flash): Html {
  const [style, role] = tone === "done" ? ["guarded", "status"] : ["refused", "alert"];
  return html`<p class="notice ${style}" role="${role}"><strong>${text}</strong> ${help}</p>`;
}

import { html } from "hono/html";
import type { ConsoleSite } from "../site.ts";
import { notice, type Page } from "./layout.ts";
import type { Content } from "./parts.ts";

interface SignIn {
  next: string;
  wasRefused?: true;
  /** A form that came after its session had ended. */
  unsent?: URLSearchParams;
}

export function signInPage(site: ConsoleSite, { next, wasRefused, unsent }: SignIn): Page {
  const hasSignOn = site.signOn?.() !== undefined;
  const byToken = html`
    ${wasRefused && notice({ tone: "refused", text: "That token is not valid.", help: "It may have been replaced." })}
    <form method="post" action="/console/sign-in">
      <input type="hidden" name="next" value="${next}">
      <label>${hasSignOn ? "Or with a token" : "Your token"}
        <input type="password" name="token" autocomplete="current-password" required ${!hasSignOn &&
          "autofocus"}></label>
      <button class="${hasSignOn ? "" : "primary"}">Sign in</button>
    </form>
    ${!hasSignOn &&
      html`<p class="muted">Whoever runs this server gives you one. What you decide is recorded under its name.</p>`}
  `;
  const signOn = hasSignOn &&
    html`<a class="button primary" href="/console/sign-on?${
      String(new URLSearchParams({ next }))
    }">Sign in with your organisation</a>`;
  const byLink = html`
    ${wasRefused && notice({ tone: "refused", text: "That link was already used, or is not valid." })}
    <p>Open the link that <code>touba console</code> printed. It works once; start the command again for another.</p>
  `;
  const body = html`
    <div class="sign-in card">
      <img src="/console/icon.svg" alt="" width="40" height="40">
      <h1>Sign in to Touba</h1>
      ${unsent && nothingRecorded(unsent)}
      ${signOn} ${site.signsInBy === "token" ? byToken : byLink}
    </div>
  `;
  return { title: "Sign in", body };
}

function nothingRecorded(form: URLSearchParams): Content {
  const typed = form.get("comment") || form.get("text") || form.get("result");
  return [
    notice({
      tone: "refused",
      text: "Your session had ended, so nothing was recorded.",
      help: "Sign in, and send it again.",
    }),
    typed && html`<label>What you wrote<textarea readonly>${typed}</textarea></label>`,
  ];
}

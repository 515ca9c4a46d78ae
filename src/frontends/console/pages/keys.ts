import { html } from "hono/html";
import { toned } from "../../../tooling/inspect/report.ts";
import { digest } from "../sessions.ts";
import type { Account } from "../site.ts";
import type { Visit } from "../visit.ts";
import type { Page } from "./layout.ts";
import { badge, form, type Html } from "./parts.ts";

const RULES = ".account { display: grid; gap: 14px; max-width: 560px; margin: 16px 0; padding: 18px 20px }" +
  ".account h2 { margin: 0; overflow-wrap: anywhere } .account form { display: flex; flex-wrap: wrap; gap: 10px; align-items: end }" +
  ".account label { flex: 1 1 220px } .account p { margin: 0 }";

export function keysPage(visit: Visit, accounts: Account[]): Page {
  const body = html`
    <h1>Your keys</h1>
    <p class="muted">Each serves your own calls alone. It is stored encrypted, and is never shown again, even to you.</p>
    ${accounts.map((account) => accountCard(visit, account))}
  `;
  return { title: "Your keys", tab: "Keys", body, rules: RULES };
}

function accountCard(visit: Visit, { kind, name, isSet }: Account): Html {
  const standing = isSet ? toned("guarded", kind === "key" ? "Stored" : "Connected") : toned("open", "Missing");
  const paste = html`
    <label>${isSet ? "A new key" : "Your key"} <input type="password" name="value" autocomplete="off" required></label>
    <button class="primary">Store</button>
  `;
  const link = `/console/keys/connect?${new URLSearchParams({ name, check: digest(visit.csrf) })}`;
  return html`
    <section class="card account" aria-label="${name}">
      <h2><code>${name}</code> ${badge(standing)}</h2>
      ${kind === "key"
        ? form(visit, "/keys/set", { name }, paste)
        : html`<p><a class="button" href="${link}">${isSet ? "Connect again" : "Connect your account"}</a></p>`}
      ${isSet && form(visit, "/keys/remove", { kind, name }, html`<button>Take it back</button>`)}
    </section>
  `;
}

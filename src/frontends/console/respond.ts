import { html } from "hono/html";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { sha256 } from "../../core/digest.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { statusOf } from "../../host/http_status.ts";
import { withNothingHidden } from "./pages/hidden.ts";
import { layout, type Page } from "./pages/layout.ts";
import { sentence } from "./pages/parts.ts";
import type { Flash } from "./sessions.ts";
import type { ConsoleSite } from "./site.ts";
import type { ConsoleContext, Visit } from "./visit.ts";

const POLICY = "default-src 'none'; script-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; " +
  "base-uri 'none'; frame-ancestors 'none'; style-src 'self'";

export async function respond(c: ConsoleContext, given: Page | Promise<Page>, status = 200): Promise<Response> {
  const page = await given;
  const visit: Visit | undefined = c.var.visit;
  // The script's polls show no notice, so they must not consume one.
  if (visit && visit.seenVersion === undefined) c.var.session.notice = undefined;
  const ownRules = page.rules ? ` 'sha256-${Uint8Array.fromHex(await sha256(page.rules)).toBase64()}'` : "";
  return c.html(withNothingHidden(String(layout(page, visit))), status as ContentfulStatusCode, {
    "content-security-policy": POLICY + ownRules,
    "cross-origin-opener-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
  });
}

/** The script sends a card's form itself, and wants only the words to put on the card. */
export function isFromScript(c: ConsoleContext): boolean {
  return c.req.header("accept") === "application/json";
}

/** The page for a request that could not be met. */
export function refuse(c: ConsoleContext, site: ConsoleSite, error: ToubaError): Promise<Response> {
  const status = statusOf(error.code);
  if (status >= 500) site.log(error);
  const notice = noticeOf(site, error);
  if (isFromScript(c)) return Promise.resolve(Response.json(notice, { status }));
  const { text, help } = notice;
  const title = status === 404 ? "Not found" : status >= 500 ? "Something went wrong" : "Not allowed";
  const body = html`
    <div class="empty">
      <h1>${title}</h1>
      <p>${text} ${help}</p>
      <p><code>${error.code}</code></p>
      <a class="button" href="/console">Go to the inbox</a>
    </div>
  `;
  // Without the visit, since the header's count reads a journal that may be what failed.
  if (status >= 500) c.set("visit", undefined!);
  return respond(c, { title, body }, status);
}

export function noSuchPage(): ToubaError {
  return new ToubaError("RouteNotFound", "the console has no such page", { help: "check the address" });
}

/** Next steps for someone at a browser, in place of advice about flags and routes. */
const ADVICE: Record<string, string> = {
  HumanApprovalRoleRequired: "someone with that role has to decide",
  RightRequired: "ask whoever runs Touba for that right",
  RunInProgress: "try again in a moment",
  RunNotFound: "it may have been pruned",
  RunNotWaiting: "nothing was changed",
  RunAlreadyFinished: "nothing was changed",
};

export function noticeOf(site: ConsoleSite, error: ToubaError): Flash {
  const { message, help } = statusOf(error.code) === 422 ? error : site.disclose(error.diagnostics[0]!);
  return { tone: "refused", text: sentence(message), help: sentence(ADVICE[error.code] ?? help) };
}

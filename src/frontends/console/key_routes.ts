/** The page on which a person manages their own keys and logins, and what its forms do. */

import { Hono } from "hono";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { checkMay } from "../../host/rights.ts";
import { ownOrigin } from "../../platform/http/own_origin.ts";
import { keysPage } from "./pages/keys.ts";
import { noSuchPage, noticeOf, respond } from "./respond.ts";
import { digest } from "./sessions.ts";
import type { Accounts } from "./site.ts";
import type { ConsoleContext, ConsoleEnv } from "./visit.ts";

export const keyRoutes = new Hono<ConsoleEnv>();

keyRoutes.get("/", async (c) => {
  const [accounts, identity] = await accountsOf(c);
  return await respond(c, keysPage(c.var.visit, accounts.list(identity)));
});

keyRoutes.post("/set", (c) =>
  act(c, async (accounts, identity) => {
    await accounts.setKey(identity, c.var.form.get("name") ?? "", c.var.form.get("value") ?? "");
    return "Your key is stored.";
  }));

keyRoutes.post("/remove", (c) =>
  act(c, async (accounts, identity) => {
    const kind = c.var.form.get("kind") === "login" ? "login" : "key";
    await accounts.remove(identity, { kind, name: c.var.form.get("name") ?? "" });
    return "Touba no longer has it. To revoke it as well, go to the service that issued it.";
  }));

// Connecting uses a link, because the page's content security policy lets no form lead to another site.
keyRoutes.get("/connect", (c) =>
  act(c, (accounts, identity) => {
    const { query, csrf, site } = c.var.visit;
    if (query.get("check") !== digest(csrf)) throw noSuchPage();
    const callback = `${ownOrigin(new URL(c.req.url), site.publicUrls)}/console/keys/callback`;
    return accounts.connect(identity, query.get("name") ?? "", callback);
  }));

keyRoutes.get("/callback", (c) =>
  act(c, async (accounts, identity) => {
    await accounts.finishConnecting(identity, c.var.visit.query);
    return "Your account is connected.";
  }));

/** `action` gives an address to go on to, or what to tell the person back on the page. */
async function act(
  c: ConsoleContext,
  action: (accounts: Accounts, identity: string) => Promise<string | URL>,
): Promise<Response> {
  const { session, visit: { site } } = c.var;
  const found = await accountsOf(c);
  try {
    const outcome = await action(...found);
    if (outcome instanceof URL) return c.redirect(outcome);
    session.notice = { tone: "done", text: outcome };
  } catch (thrown) {
    if (!(thrown instanceof ToubaError)) throw thrown;
    site.log(thrown);
    session.notice = noticeOf(site, thrown);
  }
  return c.redirect("/console/keys", 303);
}

async function accountsOf({ var: { visit: { site, caller } } }: ConsoleContext): Promise<[Accounts, string]> {
  checkMay(caller, "start");
  const accounts = await site.accounts?.();
  if (!accounts || caller.subject_ref === undefined) throw noSuchPage();
  return [accounts, caller.subject_ref];
}

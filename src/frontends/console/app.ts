import { Hono } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { asToubaError } from "../../core/errors/as_touba_error.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { parseJson } from "../../core/json/parse_json.ts";
import type { Identity } from "../../host/rights.ts";
import { ownOrigin } from "../../platform/http/own_origin.ts";
import { actions } from "./actions.ts";
import { keyRoutes } from "./key_routes.ts";
import { auditPage, runsPage } from "./pages/activity.ts";
import { authorityPage } from "./pages/authority.ts";
import { inboxPage } from "./pages/inbox.ts";
import { ICON } from "./pages/layout.ts";
import { rememberedPage } from "./pages/remembered.ts";
import { runPage } from "./pages/run.ts";
import { signInPage } from "./pages/sign_in.ts";
import { noSuchPage, refuse, respond } from "./respond.ts";
import { SCRIPT } from "./script.ts";
import { digest, SESSION_SECONDS, Sessions } from "./sessions.ts";
import type { ConsoleSite, SignOn } from "./site.ts";
import { STYLE } from "./style.ts";
import type { ConsoleContext, ConsoleEnv } from "./visit.ts";

const ASSETS = {
  "/style.css": ["text/css; charset=utf-8", STYLE],
  "/script.js": ["text/javascript; charset=utf-8", SCRIPT],
  "/icon.svg": ["image/svg+xml", ICON],
} as const;

const COOKIE_OPTIONS = { path: "/console", httpOnly: true, sameSite: "Lax" } as const;
/** How long a person may take at the provider. */
const SIGN_ON_SECONDS = 600;

/** The console as a fetch handler for all that lies under `/console`. `readBody` holds a request to the size limit. */
export function consoleApp(
  site: ConsoleSite,
  readBody: (request: Request) => Promise<Uint8Array>,
): (request: Request) => Promise<Response> {
  const sessions = new Sessions();
  const app = new Hono<ConsoleEnv>({ strict: false }).basePath("/console");

  const originOf = (c: ConsoleContext): string => ownOrigin(new URL(c.req.url), site.publicUrls);

  async function signIn(c: ConsoleContext, secret: string, next: string): Promise<Response> {
    return await openSession(c, await site.signIn(secret.trim()), next, c.req.header("origin"));
  }

  function openSession(
    c: ConsoleContext,
    holder: () => Identity | undefined,
    next: string,
    origin = "",
  ): Promise<Response> | Response {
    const id = sessions.open(holder);
    if (id === undefined) return respond(c, signInPage(site, { next, wasRefused: true }), 401);
    const secure = origin.startsWith("https:");
    setCookie(c, cookieName(c), id, { ...COOKIE_OPTIONS, secure, maxAge: SESSION_SECONDS });
    return c.redirect(/^\/console[/?][!-~]*$/.test(next) ? next : "/console", 303);
  }

  for (const [path, [type, text]] of Object.entries(ASSETS)) {
    app.get(path, (c) => c.body(text, 200, { "content-type": type, "x-content-type-options": "nosniff" }));
  }

  app.post("*", async (c, next) => {
    if (isCrossOrigin(site, c)) throw forged();
    c.set("form", new URLSearchParams(new TextDecoder().decode(await readBody(c.req.raw))));
    await next();
  });
  if (site.signsInBy === "token") {
    app.post("/sign-in", (c) => signIn(c, c.var.form.get("token") ?? "", c.var.form.get("next") ?? ""));
  } else {
    app.get("/sign-in", (c) => {
      const code = c.req.query("code") ?? "";
      return signIn(c, code, site.pageOf?.(code) ?? "");
    });
  }

  app.get("/sign-on", async (c) => {
    const { url, pending } = await signOnOf(site).begin(`${originOf(c)}/console/callback`);
    const options = { ...COOKIE_OPTIONS, secure: originOf(c).startsWith("https:"), maxAge: SIGN_ON_SECONDS };
    setCookie(c, `${cookieName(c)}_pending`, JSON.stringify({ pending, next: c.req.query("next") }), options);
    return c.redirect(url);
  });
  app.get("/callback", async (c) => {
    // Only the browser that began the sign-on has this cookie, so a link cannot sign someone in under another's name.
    const { pending, next } = Object(parseJson(deleteCookie(c, `${cookieName(c)}_pending`, COOKIE_OPTIONS) ?? ""));
    if (!pending) return c.redirect("/console");
    const callback = new URL(`/console/callback${new URL(c.req.url).search}`, originOf(c));
    return await openSession(c, await signOnOf(site).finish(callback, pending), String(next), originOf(c));
  });

  app.use(async (c, next) => {
    const { pathname, search, searchParams: query } = new URL(c.req.url);
    const session = sessions.find(getCookie(c, cookieName(c)));
    if (!session) {
      if (c.req.method !== "POST") return await respond(c, signInPage(site, { next: pathname + search }));
      const { form } = c.var;
      const unsent = pathname.endsWith("/sign-out") ? undefined : form;
      return await respond(c, signInPage(site, { next: form.get("back") ?? "", unsent }), 401);
    }
    c.set("session", session);
    c.set("visit", { ...session, session, site, query, seenVersion: c.req.header("touba-refresh") });
    if (c.req.method === "POST" && digest(c.var.form.get("csrf") ?? "") !== digest(session.csrf)) throw forged();
    return await next();
  });

  app.get("/", (c) => respond(c, inboxPage(c.var.visit)));
  app.get("/sign-in", (c) => c.redirect("/console"));
  app.get("/remembered", (c) => respond(c, rememberedPage(c.var.visit)));
  app.get("/runs", (c) => respond(c, runsPage(c.var.visit)));
  app.get("/calls", (c) => respond(c, auditPage(c.var.visit)));
  app.get("/runs/:id", (c) => respond(c, runPage(c.var.visit, c.req.param("id"))));
  app.get("/authority", async (c) => await respond(c, await authorityPage(c.var.visit)));
  app.route("/", actions);
  app.route("/keys", keyRoutes);
  app.post("/sign-out", (c) => {
    sessions.close(deleteCookie(c, cookieName(c), COOKIE_OPTIONS));
    return c.redirect("/console", 303);
  });
  app.all("*", () => {
    throw noSuchPage();
  });
  app.onError((thrown, c) => refuse(c, site, asToubaError(thrown)));
  return async (request) => await app.fetch(request);
}

function signOnOf(site: ConsoleSite): SignOn {
  const signOn = site.signOn?.();
  if (!signOn) throw noSuchPage();
  return signOn;
}

/** A browser sends a host's cookies to all its ports, and two consoles on one machine must not sign each other out. */
function cookieName(c: ConsoleContext): string {
  return `touba_session${new URL(c.req.url).port}`;
}

/** This also covers signing in, which has no session and so no CSRF token. Only a browser sends either header. */
function isCrossOrigin({ publicUrls }: ConsoleSite, { req }: ConsoleContext): boolean {
  const [fetchSite, origin] = [req.header("sec-fetch-site"), req.header("origin")];
  if (fetchSite !== undefined) return fetchSite !== "same-origin";
  return origin !== undefined &&
    ![new URL(req.url), ...publicUrls].some(({ host }) => host === URL.parse(origin)?.host);
}

function forged(): ToubaError {
  return new ToubaError("OriginNotAllowed", "this form did not come from a page of this session, so nothing was done", {
    help: "load the page again, and send it from there",
  });
}

import { Hono } from "hono";
import { routePath } from "hono/route";
import { TrieRouter } from "hono/router/trie-router";
import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { statusOf } from "../../../host/http_status.ts";
import type { Log } from "../../../host/log.ts";
import { publicError } from "../../../host/public_error.ts";
import type { FetchHandler } from "../listen.ts";
import { ADVICE } from "./advice.ts";
import type { Api, ApiEnv } from "./operation.ts";
import { challengeOf } from "./protected_resource.ts";
import { invalidRequest } from "./read_body.ts";

/** A Hono app with no routes yet, which answers every fault as JSON with a stable code. */
export function createApi(log: Log): Api {
  const api = new Hono<ApiEnv>({ router: new TrieRouter(), getPath: (_, options) => literalPath(options!.env!.url) });
  return api.notFound((c) => {
    const methods = new Set(api.routes.map(({ method }) => method));
    const allowed = [...methods].filter((method) => api.router.match(method, c.req.path)[0].length > 0);
    return errorResponse(allowed.length > 0 ? methodNotAllowed(allowed.join(", ")) : routeNotFound());
  }).onError((thrown, c) => {
    const error = asToubaError(thrown);
    const response = errorResponse(error);
    if (error.code === "Unauthenticated" || error.code === "SignOnFailed") {
      response.headers.set("www-authenticate", challengeOf(c.env));
    }
    if (response.status >= 500 && error.code !== "ServerDraining" && c.req.path !== "/health") {
      // The route's pattern is logged, because the path itself is the client's text.
      log(error, `${c.req.method} ${routePath(c)}`);
    }
    return response;
  });
}

export function fetchHandler(api: Api, bindings: Omit<ApiEnv["Bindings"], "url" | "completed">): FetchHandler {
  return async (request, completed) => {
    const url = URL.parse(request.url);
    if (url) return await api.fetch(request, { ...bindings, url, completed });
    return errorResponse(invalidRequest("the request's address is malformed", "check its Host header and its path"));
  };
}

/**
 * Escapes the characters that Hono reads as a pattern, so that a trigger at `/hooks/*` matches only that exact path.
 */
export function literalPath({ pathname }: URL): string {
  return pathname.replaceAll("*", "%2A").replaceAll("/:", "/%3A");
}

function methodNotAllowed(allow: string): ToubaError {
  return new ToubaError("MethodNotAllowed", "this path does not take that method", {
    help: `use ${allow}`,
    facts: { allow },
  });
}

export function routeNotFound(): ToubaError {
  return new ToubaError("RouteNotFound", "the server has no such path", { help: "GET /openapi.json lists them" });
}

function errorResponse({ code, facts, diagnostics }: ToubaError): Response {
  const status = statusOf(code);
  const headers = new Headers({ "cache-control": "no-store" });
  if (code === "MethodNotAllowed") headers.set("allow", String(facts.allow));
  if (status === 429 || status === 503 || code === "RunInProgress") {
    headers.set("retry-after", String(facts.retry_after_s ?? 1));
  }
  // A 422 is about a value that the caller sent, so there is nothing in it to withhold.
  const { message, help } = status === 422 ? diagnostics[0]! : publicError(diagnostics[0]!, ADVICE);
  return Response.json({ error: { code, message, help } }, { status, headers });
}

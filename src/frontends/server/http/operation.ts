import type * as v from "valibot";
import type { Context, Hono, MiddlewareHandler } from "hono";
import { nearest } from "../../../core/errors/nearest.ts";
import { checkShape } from "../../../core/json/shape.ts";
import type { Actor } from "../../../core/runtime/audit_events.ts";
import { checkMay, type Identity, type Right } from "../../../host/rights.ts";
import { jsonSchemaOfValue } from "../../../tooling/scaffold/json_schema.ts";
import { type SignIns, unauthenticated } from "../sign_in/sign_ins.ts";
import { invalidRequest, parseBody, readBody } from "./read_body.ts";

export interface ApiEnv {
  Bindings: {
    url: URL;
    signIns: SignIns;
    publicUrls: URL[];
    maxBodyBytes: number;
    completed: Promise<void>;
  };
  /** The caller is whoever holds the request's token. Nothing else in a request can name anyone. */
  Variables: { caller: Identity; checkAccess(): Identity };
}

export type Api = Hono<ApiEnv>;

export interface ApiParameter {
  name: string;
  in: "query" | "header";
  description?: string;
  required?: true;
  schema: object;
}

/** Who may call a route, and what it takes and gives. */
export interface Operation {
  name: string;
  summary: string;
  /** A bearer token, unless this says otherwise. A route that takes a signature checks it itself. */
  access?: "anyone" | "signature";
  /** The caller needs one of these. */
  rights?: Right[];
  parameters?: ApiParameter[];
  /** For a body whose shape comes from the program's types. Any other is described by `jsonBody`. */
  body?: object;
  responses: Record<number, { description: string; schema?: object; mediaType?: string }>;
}

/** Marks the response to a repeated request, whose run had already been started. */
export const REPLAYED = { "idempotent-replayed": "true" };

/** What each middleware enforces. `openapi.json` is made from this, so it cannot differ from what is served. */
const descriptions = new WeakMap<object, Partial<Operation>>();

/** The first middleware of every API route. It checks the request against `description`. */
export function operation(description: Operation): MiddlewareHandler<ApiEnv> {
  const { access, rights, parameters = [] } = description;
  return described<ApiEnv>(description, async (c, next) => {
    // Hono answers HEAD by running the route of GET, which could fire a trigger or open a stream.
    if (c.req.method === "HEAD" && access !== "anyone") return await c.notFound();
    if (!access) {
      c.set("checkAccess", await authenticate(c, "api"));
      c.set("caller", c.var.checkAccess());
      if (rights) checkMay(c.var.caller, ...rights);
      checkQuery(parameters, c.env.url);
    }
    await next();
    return c.res.headers.set("cache-control", "no-store");
  });
}

/** Checks the request's body against `schema`, and gives it to the route as `c.var.body`. */
export function jsonBody<Body>(
  schema: v.GenericSchema<unknown, Body>,
): MiddlewareHandler<ApiEnv & { Variables: { body: Body } }> {
  return described({ body: jsonSchemaOfValue(schema) }, async (c, next) => {
    const document = parseBody(await readBody(c.req.raw, c.env.maxBodyBytes));
    c.set("body", checkShape(document, schema, "InvalidRequest").value);
    await next();
  });
}

/** Throws unless the request's token is valid. It returns a function that repeats the check, for long-lived streams. */
export async function authenticate({ env, req }: Context<ApiEnv>, via: Actor["via"]): Promise<() => Identity> {
  const holder = await env.signIns.withToken(req.header("authorization")?.match(/^Bearer +(\S+)$/i)?.[1], via);
  return () => {
    const identity = holder();
    if (!identity) throw unauthenticated();
    return identity;
  };
}

export function operationsOf(api: Api): (Operation & { method: string; path: string })[] {
  const steps = api.routes.filter(({ handler }) => descriptions.has(handler));
  return [...Map.groupBy(steps, ({ method, path }) => `${method} ${path}`).values()].map((route) => {
    const { method, path } = route[0]!;
    return Object.assign({ method, path }, ...route.map(({ handler }) => descriptions.get(handler)));
  });
}

function described<E extends ApiEnv>(
  description: Partial<Operation>,
  step: MiddlewareHandler<E>,
): MiddlewareHandler<E> {
  descriptions.set(step, description);
  return step;
}

/** Refuses unknown query parameters, because a mistyped `wait` would otherwise go unnoticed. */
function checkQuery(parameters: ApiParameter[], url: URL): void {
  const known = parameters.filter((parameter) => parameter.in === "query").map(({ name }) => name);
  const unknown = url.searchParams.keys().find((name) => !known.includes(name));
  if (unknown === undefined) return;
  const near = nearest(unknown, known);
  const help = near ? `did you mean ${near}?` : `this route takes ${known.join(", ") || "none"}`;
  throw invalidRequest("the query has an unknown parameter", help);
}

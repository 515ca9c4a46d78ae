import { schemaOfType } from "../../../core/air/json_schema.ts";
import type { Callable } from "../../../core/air/model.ts";
import { moduleOf, nameOf } from "../../../core/air/refs.ts";
import type { Host } from "../../../core/runtime/ports/host.ts";
import { type Api, type Operation, operation, operationsOf } from "./operation.ts";
import { named, runSchema, SCHEMAS, TEXT } from "./schemas.ts";

const SECURITY = { anyone: [], token: [{ token: [] }], signature: [{ signature: [] }] };
const RUN_ID = { name: "id", in: "path", required: true, schema: TEXT };

/** Adds the route that describes all of `api`. `entries` are all that a served run can start at. */
export function addOpenApiRoute(api: Api, host: Host, entries: Callable[]): void {
  api.get(
    "/openapi.json",
    operation({
      name: "getOpenApi",
      summary: "Describe this server",
      responses: { 200: { description: "This document", schema: { type: "object" } } },
    }),
    () => Response.json(describe(api, host, entries)),
  );
}

function describe(api: Api, { program, airDigest }: Host, entries: Callable[]): object {
  const results = entries.map(({ ref, gives }) => ({
    ...gives === null ? {} : schemaOfType(program, gives),
    description: `What ${nameOf(ref)} gives`,
  }));
  const paths = [...Map.groupBy(operationsOf(api), ({ path }) => path)].map(([path, group]) => [
    path.replace("/:id", "/{id}"),
    Object.fromEntries(group.map((route) => [route.method.toLowerCase(), operationObject(path, route)])),
  ]);
  return {
    openapi: "3.1.0",
    info: { title: moduleOf(program.air.module_ref), version: airDigest },
    servers: [{ url: "/" }],
    paths: Object.fromEntries(paths),
    components: {
      schemas: { ...SCHEMAS, Run: runSchema({ anyOf: [{ type: "null" }, ...results] }) },
      securitySchemes: {
        token: { type: "http", scheme: "bearer" },
        signature: { type: "apiKey", in: "header", name: "x-touba-signature" },
      },
    },
  };
}

function operationObject(path: string, { access, name, summary, parameters = [], body, responses }: Operation): object {
  const all: Record<string, Operation["responses"][number]> = {
    ...responses,
    "4XX": { description: "A refusal, with a stable code", schema: named("Error") },
    "5XX": { description: "A fault of the server, with a stable code", schema: named("Error") },
  };
  const described = Object.entries(all).map(([status, { description, schema, mediaType = "application/json" }]) => [
    status,
    { description, content: schema && { [mediaType]: { schema } } },
  ]);
  return {
    operationId: name,
    summary,
    security: SECURITY[access ?? "token"],
    parameters: path.includes("/:id") ? [RUN_ID, ...parameters] : parameters,
    requestBody: body && { required: true, content: { "application/json": { schema: body } } },
    responses: Object.fromEntries(described),
  };
}

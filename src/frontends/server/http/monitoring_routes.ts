import type { RunRecords } from "../../../host/run_records.ts";
import { type Api, operation } from "./operation.ts";
import { inQuery, PAGING, readLimit } from "./query.ts";
import { invalidRequest } from "./read_body.ts";
import { fields, TEXT } from "./schemas.ts";

const PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8";
const ID = { type: "integer", minimum: 0 };

/** Adds the routes for monitoring and for log collectors. Neither exposes a business value. */
export function addMonitoringRoutes(api: Api, records: RunRecords, metrics: () => string): void {
  api.get(
    "/metrics",
    operation({
      name: "getMetrics",
      summary: "Give the server's metrics, in Prometheus's format",
      rights: ["read_all"],
      responses: { 200: { description: "The metrics", schema: TEXT, mediaType: "text/plain" } },
    }),
    () => new Response(metrics(), { headers: { "content-type": PROMETHEUS_TEXT } }),
  );

  api.get(
    "/events",
    operation({
      name: "listEvents",
      summary: "List the audit's events, oldest first",
      rights: ["read_all"],
      parameters: [inQuery("after", "Only events whose id is above this", ID), PAGING[0]!],
      responses: {
        200: {
          description: "One page, and the after that goes on from it",
          schema: fields({ events: { type: "array", items: { type: "object" } }, next_after: ID }),
        },
      },
    }),
    ({ env: { url } }) => {
      const after = url.searchParams.get("after") ?? "0";
      if (!/^\d{1,15}$/.test(after)) throw invalidRequest("after is the id of an event", "pass next_after as it came");
      const events = records.events({ after: Number(after), limit: readLimit(url, "next_after") });
      return Response.json({ events, next_after: events.at(-1)?.id ?? Number(after) });
    },
  );
}

import * as v from "valibot";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { object } from "../../../core/json/shape.ts";
import type { RunRecords } from "../../../host/run_records.ts";
import { type Api, jsonBody, operation } from "./operation.ts";
import { named } from "./schemas.ts";

/** Adds the routes that list and clear the marks of callers that have read untrusted data. */
export function addMarkRoutes(api: Api, { marks }: RunRecords): void {
  const responses = { 200: { description: "The marks that are set, oldest first", schema: named("MarkList") } };
  const list = (): Response =>
    Response.json({ marks: marks.list().map((mark) => ({ ...mark, since: new Date(mark.since).toISOString() })) });

  api.get(
    "/marks",
    operation({ name: "listMarks", summary: "List who has read untrusted data", rights: ["operate"], responses }),
    list,
  );

  api.post(
    "/marks/clear",
    operation({ name: "clearMark", summary: "Clear one mark of untrusted data", rights: ["operate"], responses }),
    jsonBody(object({ identity: v.string(), since: v.optional(v.string()) })),
    async ({ var: { caller, body: { identity, since } } }) => {
      const instant = since === undefined ? undefined : Date.parse(since) || 0;
      if (await marks.clear(identity, { by: caller.subject_ref, via: "api" }, instant)) return list();
      throw new ToubaError("MarkNotFound", "there is no such mark", {
        help: "GET /marks, and take identity and since from one of them",
      });
    },
  );
}

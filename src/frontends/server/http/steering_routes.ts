import type * as v from "valibot";
import { checkShape, nonEmptyText, object } from "../../../core/json/shape.ts";
import { ANSWER_FIELDS, DECISIONS, OUTCOMES, toResolution } from "../../../core/runtime/answer_shapes.ts";
import { signerOf } from "../../../host/rights.ts";
import type { RunScheduler } from "../runs/run_scheduler.ts";
import { readSwitch } from "./query.ts";
import { parseBody, readBody } from "./read_body.ts";
import type { Call, Route } from "./route.ts";
import { ACCEPTED_OR_RUN, acceptedOrRun, reportOf, WAIT } from "./run_response.ts";
import { exactly, named, TEXT } from "./schemas.ts";

const { decision, comment, text, outcome, result } = ANSWER_FIELDS;
const DECISION = object({ id: nonEmptyText, decision, comment });
const ANSWER = object({ id: nonEmptyText, text });
const RESOLUTION = object({ id: nonEmptyText, outcome, result });

/** The routes that take a run further, or cancel it. */
export function steeringRoutes(runs: RunScheduler, maxBodyBytes: number): Route[] {
  async function bodyOf<Body extends v.GenericSchema>({ request }: Call, schema: Body): Promise<v.InferOutput<Body>> {
    return checkShape(parseBody(await readBody(request, maxBodyBytes)), schema, "InvalidRequest").value;
  }

  function continuing(
    act: (call: Call) => Promise<void>,
  ): Pick<Route, "method" | "access" | "parameters" | "responses" | "handle"> {
    async function handle(call: Call): Promise<Response> {
      const wait = readSwitch(call.url, WAIT);
      await act(call);
      return await acceptedOrRun(runs, call.runId, call.caller, wait);
    }
    return { method: "POST", access: "token", parameters: [WAIT], responses: ACCEPTED_OR_RUN, handle };
  }

  return [{
    path: "/runs/{id}/decisions",
    rights: ["decide"],
    name: "decide",
    summary: "Approve or reject, as the token's identity",
    body: exactly({ id: TEXT, decision: { type: "string", enum: DECISIONS } }, { comment: TEXT }),
    ...continuing(async (call) => {
      const { id, ...given } = await bodyOf(call, DECISION);
      await runs.answer(call.runId, {
        id,
        decision: { ...given, ...signerOf(call.caller) },
        by: call.caller.subject_ref,
      });
    }),
  }, {
    path: "/runs/{id}/answers",
    rights: ["decide"],
    name: "answer",
    summary: "Answer a run's question",
    body: exactly({ id: TEXT, text: TEXT }),
    ...continuing(async (call) => {
      await runs.answer(call.runId, { ...await bodyOf(call, ANSWER), by: call.caller.subject_ref });
    }),
  }, {
    path: "/runs/{id}/resolutions",
    rights: ["operate"],
    name: "resolve",
    summary: "Say what became of an effect whose outcome is unknown",
    body: exactly({ id: TEXT, outcome: { type: "string", enum: OUTCOMES } }, { result: {} }),
    ...continuing(async (call) => {
      const { id, ...given } = await bodyOf(call, RESOLUTION);
      await runs.answer(call.runId, {
        id,
        resolution: toResolution(given, "InvalidRequest"),
        by: call.caller.subject_ref,
      });
    }),
  }, {
    path: "/runs/{id}/resume",
    rights: ["operate"],
    name: "resumeRun",
    summary: "Continue a run that is not done",
    ...continuing(({ runId }) => runs.resume(runId)),
  }, {
    path: "/runs/{id}/retry",
    rights: ["operate"],
    name: "retryRun",
    summary: "Make again the call that a run failed in, and go on from there",
    ...continuing(({ runId, caller }) => runs.retry(runId, caller.subject_ref)),
  }, {
    method: "POST",
    path: "/runs/{id}/cancel",
    access: "token",
    rights: ["operate"],
    name: "cancelRun",
    summary: "Cancel a run that is queued, running or paused",
    responses: { 200: { description: "The run, once it has ended", schema: named("Run") } },
    async handle({ runId, caller }): Promise<Response> {
      await runs.cancel(runId, caller.subject_ref);
      return Response.json(reportOf(runs, runId, caller));
    },
  }];
}

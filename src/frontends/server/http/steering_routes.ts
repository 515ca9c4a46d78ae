import type { Context, MiddlewareHandler } from "hono";
import { nonEmptyText, object } from "../../../core/json/shape.ts";
import { ANSWER_FIELDS, toResolution } from "../../../core/runtime/answer_shapes.ts";
import type { Actor } from "../../../core/runtime/audit_events.ts";
import {
  checkMayAnswer,
  checkMayRemember,
  type Identity,
  type Right,
  RIGHTS_TO_DECIDE,
  signerOf,
} from "../../../host/rights.ts";
import type { Scheduler } from "../../../host/scheduler/scheduler.ts";
import { type Api, type ApiEnv, jsonBody, operation } from "./operation.ts";
import { readSwitch } from "./query.ts";
import { ACCEPTED_OR_RUN, acceptedOrRun, reportOf, WAIT } from "./run_response.ts";
import { named } from "./schemas.ts";

const { decision, remember, comment, text, outcome, result } = ANSWER_FIELDS;

/** Adds the routes that continue or cancel a run. */
export function addSteeringRoutes(api: Api, runs: Scheduler): void {
  /** Reads `wait` before `act`, so that a request with a wrong one changes nothing. */
  async function goOn<E extends ApiEnv>(c: Context<E>, act: (runId: string) => Promise<void>): Promise<Response> {
    const wait = readSwitch(c.env.url, WAIT);
    const runId = c.req.param("id")!;
    await act(runId);
    return await acceptedOrRun(runs, runId, c.var.caller, wait);
  }

  api.post(
    "/runs/:id/decisions",
    continuing("decide", RIGHTS_TO_DECIDE, "Approve or reject, as the token's identity"),
    jsonBody(object({ id: nonEmptyText, decision, remember, comment })),
    (c) => {
      const { caller, body: { id, remember, ...given } } = c.var;
      checkMayAnswer(caller, runs.summary(c.req.param("id")), "approval");
      checkMayRemember(caller, remember);
      const answer = { id, remember, decision: { ...given, ...signerOf(caller) }, ...actorOf(caller) };
      return goOn(c, (runId) => runs.answer(runId, answer));
    },
  );

  api.post(
    "/runs/:id/answers",
    continuing("answer", RIGHTS_TO_DECIDE, "Answer a run's question"),
    jsonBody(object({ id: nonEmptyText, text })),
    (c) => {
      const { caller, body } = c.var;
      checkMayAnswer(caller, runs.summary(c.req.param("id")), "interaction");
      return goOn(c, (runId) => runs.answer(runId, { ...body, ...actorOf(caller) }));
    },
  );

  api.post(
    "/runs/:id/resolutions",
    continuing("resolve", ["operate"], "Say what became of an effect whose outcome is unknown"),
    jsonBody(object({ id: nonEmptyText, outcome, result })),
    (c) => {
      const { caller, body: { id, ...given } } = c.var;
      const answer = { id, resolution: toResolution(given, "InvalidRequest"), ...actorOf(caller) };
      return goOn(c, (runId) => runs.answer(runId, answer));
    },
  );

  api.post(
    "/runs/:id/resume",
    continuing("resumeRun", ["operate"], "Continue a run that is not done"),
    (c) => goOn(c, (runId) => runs.resume(runId)),
  );

  api.post(
    "/runs/:id/retry",
    continuing("retryRun", ["operate"], "Make again the call that a run failed in, and go on from there"),
    (c) => goOn(c, (runId) => runs.retry(runId, actorOf(c.var.caller))),
  );

  api.post(
    "/runs/:id/cancel",
    operation({
      name: "cancelRun",
      summary: "Cancel a run that is queued, running or paused",
      rights: ["operate"],
      responses: { 200: { description: "The run, once it has ended", schema: named("Run") } },
    }),
    async ({ req, var: { caller } }) => {
      await runs.cancel(req.param("id"), actorOf(caller));
      return Response.json(reportOf(runs, req.param("id"), caller));
    },
  );
}

function actorOf({ subject_ref }: Identity): Actor {
  return { by: subject_ref, via: "api" };
}

function continuing(name: string, rights: Right[], summary: string): MiddlewareHandler<ApiEnv> {
  return operation({ name, summary, rights, parameters: [WAIT], responses: ACCEPTED_OR_RUN });
}

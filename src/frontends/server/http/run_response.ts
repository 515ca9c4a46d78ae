import { ToubaError } from "../../../core/errors/touba_error.ts";
import type { RunReport } from "../../../core/runtime/result.ts";
import { publicError } from "../../../host/public_error.ts";
import { type Identity, mayRead, reportFor } from "../../../host/rights.ts";
import type { RunSummary } from "../../../host/run_records.ts";
import type { Scheduler } from "../../../host/scheduler/scheduler.ts";
import { ADVICE } from "./advice.ts";
import type { Operation } from "./operation.ts";
import { switchInQuery } from "./query.ts";
import { named } from "./schemas.ts";

export const WAIT = switchInQuery("wait", "Answer when the run has ended or paused");

export const ACCEPTED_OR_RUN: Operation["responses"] = {
  200: { description: "With wait=true: the run, ended or paused", schema: named("Run") },
  202: { description: "The request is on disk, and the run goes on", schema: named("Accepted") },
};

/** A run that the caller may not read is answered like one that does not exist. */
export function readableRun(runs: Scheduler, runId: string, caller: Identity): RunSummary {
  const run = runs.records.summary(runId);
  if (mayRead(caller, run)) return run;
  throw new ToubaError("RunNotFound", "this server has no run of that id", { help: "GET /runs lists its runs" });
}

/** The result object of a run in any state. */
export function reportOf(runs: Scheduler, runId: string, caller: Identity): RunReport {
  const report = runs.get(runId);
  const errors = report.errors.map((error) => publicError(error, ADVICE));
  return reportFor(caller, runs.records.summary(runId), { ...report, errors });
}

/** A wait also ends when the server drains. The response is then 202, as if the caller had not waited. */
export async function acceptedOrRun(
  runs: Scheduler,
  runId: string,
  caller: Identity,
  wait: boolean,
): Promise<Response> {
  if (wait) await runs.settled(runId);
  const run = runs.records.summary(runId);
  if (wait && run.status !== "running") return Response.json(reportOf(runs, runId, caller));
  const accepted = { run_id: runId, status: runs.queue.stateOf(runId) ?? run.status, phase: run.phase };
  return Response.json(accepted, { status: 202, headers: { location: `/runs/${runId}` } });
}

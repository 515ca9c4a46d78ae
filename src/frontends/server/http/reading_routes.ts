import type { Context } from "hono";
import { PHASES } from "../../../core/runtime/phase.ts";
import type { PendingApproval } from "../../../core/runtime/questions.ts";
import { publicError } from "../../../host/public_error.ts";
import { questionsFor } from "../../../host/questions_for.ts";
import {
  checkMay,
  checkMaySeeOutcome,
  maySeeAllQuestions,
  readableBy,
  RIGHTS_TO_DECIDE,
} from "../../../host/rights.ts";
import type { Scheduler } from "../../../host/scheduler/scheduler.ts";
import { ADVICE } from "./advice.ts";
import { type Api, type ApiEnv, operation } from "./operation.ts";
import { inQuery, PAGING, readChoice, readInstant, readPaging, readSwitch, switchInQuery } from "./query.ts";
import { readableRun, reportOf } from "./run_response.ts";
import { fields, named, TEXT } from "./schemas.ts";
import type { TraceStreams } from "./trace_streams.ts";

const ENDINGS = ["success", "failure", "stopped", "cancelled"] as const;
const FILTERS = [
  inQuery("phase", "Only runs in this phase", { enum: PHASES }),
  inQuery("status", "Only runs with this status", { enum: ENDINGS }),
  inQuery("entry", "Only runs of this entry, by its name or ref"),
  inQuery("initiator", "Only runs that this identity or trigger started"),
  inQuery("input", "Only runs with this value among their inputs. It needs read_values"),
  inQuery("since", "Only runs that started at or after this date or instant"),
  inQuery("until", "Only runs that started before it"),
];
const VALUES = switchInQuery("values", "Add the run's inputs, its calls' arguments and results, and what people did");
const MESSAGES = switchInQuery("messages", "Also send the text of each show, as a message event");

/** Adds the routes that change nothing. */
export function addReadingRoutes(api: Api, runs: Scheduler, streams: TraceStreams): void {
  api.get(
    "/runs",
    operation({
      name: "listRuns",
      summary: "List runs, newest first",
      rights: ["read", "read_all"],
      parameters: [...PAGING, ...FILTERS],
      responses: { 200: { description: "One page", schema: named("RunPage") } },
    }),
    (c) => listRuns(runs, c),
  );

  api.get(
    "/runs/:id",
    operation({
      name: "getRun",
      summary: "Get a run in any state",
      rights: ["read", "read_all"],
      parameters: [VALUES],
      responses: { 200: { description: "The run", schema: named("Run") } },
    }),
    (c) => getRun(runs, c.req.param("id"), c),
  );

  api.get(
    "/runs/:id/events",
    operation({
      name: "streamEvents",
      summary: "Follow a run's trace",
      rights: ["read", "read_all"],
      parameters: [MESSAGES, {
        name: "Last-Event-ID",
        in: "header",
        description: "Resume after this event",
        schema: TEXT,
      }],
      responses: {
        200: {
          description: "A TraceEvent in each event, then an end event",
          schema: TEXT,
          mediaType: "text/event-stream",
        },
        204: { description: "The run has finished, and has no later event" },
      },
    }),
    (c) => streamEvents(runs, streams, c.req.param("id"), c),
  );

  api.get(
    "/approvals",
    operation({
      name: "listApprovals",
      summary: "List what waits for a decision, oldest first",
      parameters: PAGING,
      responses: { 200: { description: "One page", schema: named("ApprovalPage") } },
    }),
    (c) => listApprovals(runs, c),
  );

  api.get(
    "/health",
    operation({
      name: "getHealth",
      summary: "Say whether the server accepts runs",
      access: "anyone",
      responses: { 200: { description: "It does", schema: fields({ status: { const: "ok" } }) } },
    }),
    () => {
      const fault = runs.health();
      if (fault) throw fault;
      return Response.json({ status: "ok" });
    },
  );
}

function listRuns(runs: Scheduler, { env: { url }, var: { caller } }: Context<ApiEnv>): Response {
  const { limit, cursor: before } = readPaging(url);
  const { entry, initiator, input } = Object.fromEntries(url.searchParams);
  const [phase, status] = [readChoice(url, "phase", PHASES), readChoice(url, "status", ENDINGS)];
  const [since, until] = [readInstant(url, "since"), readInstant(url, "until")];
  const rows = runs.list(
    readableBy(caller, { phase, status, entry, initiator, input, since, until, before, limit: limit + 1 }),
  );
  const page = rows.slice(0, limit).map((row) => ({
    run_id: row.run_id,
    entry_ref: row.entry_ref,
    trigger_ref: row.trigger_ref,
    status: row.status,
    phase: row.phase,
    reason: row.reason,
    created_at: row.created_at,
    updated_at: row.updated_at,
    initiator: row.initiator,
    older_program: runs.isOlder(row),
    wake_at: row.wake_at,
    stuck: row.stuck && publicError(row.stuck, ADVICE),
  }));
  return Response.json({ runs: page, next_cursor: rows.length > limit ? String(rows[limit - 1]!.id) : null });
}

function getRun(runs: Scheduler, runId: string, { env: { url }, var: { caller } }: Context<ApiEnv>): Response {
  const wantsValues = readSwitch(url, VALUES);
  if (wantsValues) checkMay(caller, "read_values");
  readableRun(runs, runId, caller);
  const report = reportOf(runs, runId, caller);
  if (!wantsValues) return Response.json(report);
  const run = runs.records.get(runId);
  // An error's message may describe the server's setup, so only its code is given.
  const calls = runs.records.calls(run, report.trace.events)
    .map(({ error, ...call }) => ({ ...call, error: error && { code: error.code } }));
  return Response.json({ ...report, values: { inputs: run.spec?.inputs, calls, actions: runs.records.actions(run) } });
}

function streamEvents(runs: Scheduler, streams: TraceStreams, runId: string, c: Context<ApiEnv>): Response {
  const { caller } = c.var;
  const run = readableRun(runs, runId, caller);
  const wantsMessages = readSwitch(c.env.url, MESSAGES);
  if (wantsMessages) checkMaySeeOutcome(caller, run);
  return streams.respond(runId, c.req.header("last-event-id"), {
    checkAccess: c.var.checkAccess,
    textOf: wantsMessages ? (event) => runs.records.shownText(run, event) : undefined,
  });
}

function listApprovals(
  { records }: Scheduler,
  { env: { url }, var: { caller } }: Context<ApiEnv>,
): Response {
  const { limit, cursor: after } = readPaging(url, "a");
  const page = { kinds: ["approval"], after, limit: limit + 1 } as const;
  const seesAll = maySeeAllQuestions(caller);
  if (!seesAll) checkMay(caller, ...RIGHTS_TO_DECIDE);
  const rows = seesAll ? records.questions(page) : questionsFor(caller, records, page);
  const approvals = rows.slice(0, limit)
    .map(({ run_id, entry_ref, question }) => ({ run_id, entry_ref, ...question as PendingApproval }));
  return Response.json({ approvals, next_cursor: rows.length > limit ? `a${rows[limit - 1]!.seq}` : null });
}

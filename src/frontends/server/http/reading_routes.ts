import { PHASES } from "../../../core/runtime/phase.ts";
import type { PendingApproval } from "../../../core/runtime/questions.ts";
import { publicError } from "../../../host/public_error.ts";
import { questionsFor } from "../../../host/questions_for.ts";
import { checkMay, checkMaySeeOutcome, maySeeAllQuestions, readableBy } from "../../../host/rights.ts";
import { openQuestions } from "../../../platform/journal/open_questions.ts";
import { actionsOf, callsOf, shownText } from "../../../platform/journal/run_values.ts";
import type { RunScheduler } from "../runs/run_scheduler.ts";
import { ADVICE } from "./advice.ts";
import type { EventStreams } from "./event_streams.ts";
import { inQuery, PAGING, readChoice, readInstant, readPaging, readSwitch, switchInQuery } from "./query.ts";
import type { Call, Route } from "./route.ts";
import { readableRun, reportOf } from "./run_response.ts";
import { fields, named, TEXT } from "./schemas.ts";

const ENDINGS = ["success", "failure", "stopped", "cancelled"] as const;
const FILTERS = [
  inQuery("phase", "Only runs in this phase", { enum: PHASES }),
  inQuery("status", "Only runs with this status", { enum: ENDINGS }),
  inQuery("entry", "Only runs of this entry, by its name or ref"),
  inQuery("initiator", "Only runs that this identity or trigger started"),
  inQuery("since", "Only runs that started at or after this date or instant"),
  inQuery("until", "Only runs that started before it"),
];
const VALUES = switchInQuery("values", "Add the run's inputs, its calls' arguments and results, and what people did");
const MESSAGES = switchInQuery("messages", "Also send the text of each show, as a message event");

const READ = { method: "GET", access: "token" } as const;

/** The routes that change nothing. */
export function readingRoutes(runs: RunScheduler, streams: EventStreams): Route[] {
  return [{
    ...READ,
    path: "/runs",
    rights: ["read", "read_all"],
    name: "listRuns",
    summary: "List runs, newest first",
    parameters: [...PAGING, ...FILTERS],
    responses: { 200: { description: "One page", schema: named("RunPage") } },
    handle: (call) => listRuns(runs, call),
  }, {
    ...READ,
    path: "/runs/{id}",
    rights: ["read", "read_all"],
    name: "getRun",
    summary: "Get a run in any state",
    parameters: [VALUES],
    responses: { 200: { description: "The run", schema: named("Run") } },
    handle: (call) => getRun(runs, call),
  }, {
    ...READ,
    path: "/runs/{id}/events",
    rights: ["read", "read_all"],
    name: "streamEvents",
    summary: "Follow a run's trace",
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
    handle: (call) => streamEvents(runs, streams, call),
  }, {
    ...READ,
    path: "/approvals",
    name: "listApprovals",
    summary: "List what waits for a decision, oldest first",
    parameters: PAGING,
    responses: { 200: { description: "One page", schema: named("ApprovalPage") } },
    handle: (call) => listApprovals(runs, call),
  }, {
    ...READ,
    access: "anyone",
    path: "/health",
    name: "getHealth",
    summary: "Say whether the server accepts runs",
    responses: { 200: { description: "It does", schema: fields({ status: { const: "ok" } }) } },
    handle(): Response {
      const fault = runs.health();
      if (fault) throw fault;
      return Response.json({ status: "ok" });
    },
  }];
}

function listRuns(runs: RunScheduler, { url, caller }: Call): Response {
  const { limit, cursor: before } = readPaging(url);
  const { entry, initiator } = Object.fromEntries(url.searchParams);
  const [phase, status] = [readChoice(url, "phase", PHASES), readChoice(url, "status", ENDINGS)];
  const [since, until] = [readInstant(url, "since"), readInstant(url, "until")];
  const rows = runs.list(
    readableBy(caller, { phase, status, entry, initiator, since, until, before, limit: limit + 1 }),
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
    older_program: row.older_program,
    wake_at: row.wake_at,
    stuck: row.stuck && publicError(row.stuck, ADVICE),
  }));
  return Response.json({ runs: page, next_cursor: rows.length > limit ? String(rows[limit - 1]!.id) : null });
}

function getRun(runs: RunScheduler, { url, runId, caller }: Call): Response {
  readableRun(runs, runId, caller);
  const report = reportOf(runs, runId, caller);
  if (!readSwitch(url, VALUES)) return Response.json(report);
  checkMay(caller, "read_values");
  const run = runs.store.get(runId);
  // An error's words may describe the server's set-up.
  const calls = callsOf(runs.store, run, report.trace.events)
    .map(({ error, ...call }) => ({ ...call, error: error && { code: error.code } }));
  return Response.json({ ...report, values: { inputs: run.spec?.inputs, calls, actions: actionsOf(runs.store, run) } });
}

function streamEvents(runs: RunScheduler, streams: EventStreams, call: Call): Response {
  const { request, url, runId, caller, authenticateAgain } = call;
  const run = readableRun(runs, runId, caller);
  const wantsMessages = readSwitch(url, MESSAGES);
  if (wantsMessages) checkMaySeeOutcome(caller, run);
  return streams.respond(runId, request.headers.get("last-event-id"), {
    checkAccess: authenticateAgain,
    textOf: wantsMessages ? (event) => shownText(runs.store, run, event) : undefined,
  });
}

function listApprovals({ store: { database }, served: { scope } }: RunScheduler, { url, caller }: Call): Response {
  const { limit, cursor: after } = readPaging(url, "a");
  const page = { kinds: ["approval"], scope, after, limit: limit + 1 } as const;
  const seesAll = maySeeAllQuestions(caller);
  if (!seesAll) checkMay(caller, "decide");
  const rows = seesAll ? openQuestions(database, page) : questionsFor(caller, database, page);
  const approvals = rows.slice(0, limit)
    .map(({ run_id, entry_ref, question }) => ({ run_id, entry_ref, ...question as PendingApproval }));
  return Response.json({ approvals, next_cursor: rows.length > limit ? `a${rows[limit - 1]!.seq}` : null });
}

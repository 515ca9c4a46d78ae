/** What the console's forms do. Each checks the caller's right, and leaves every other rule to the run service. */

import * as v from "valibot";
import { Hono } from "hono";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { documentOf, parseJsonc } from "../../core/json/jsonc.ts";
import { checkShape } from "../../core/json/shape.ts";
import { ANSWER_FIELDS, toResolution } from "../../core/runtime/answer_shapes.ts";
import type { Actor } from "../../core/runtime/audit_events.ts";
import { statusOf } from "../../host/http_status.ts";
import { forgetAnswer, rememberedAnswers } from "../../host/remember.ts";
import { checkMay, checkMayAnswer, type Identity, mayForget, RIGHTS_TO_DECIDE, signerOf } from "../../host/rights.ts";
import { describeAction, runPage } from "./pages/run.ts";
import { noticeOf, respond } from "./respond.ts";
import type { Notice } from "./sessions.ts";
import type { Env, Visit } from "./visit.ts";

export const actions = new Hono<Env>();

/** `act` gives what to tell the person. A refusal shows the run as it now stands, with what they had typed. */
function runAction<Entries extends v.ObjectEntries>(
  verb: string,
  right: "approval" | "interaction" | "operate",
  entries: Entries,
  act: (visit: Visit, runId: string, form: v.InferOutput<v.ObjectSchema<Entries, undefined>>) => Promise<string>,
): void {
  actions.post(`/runs/:id/${verb}`, async (c) => {
    const { visit, session } = c.var;
    const runId = c.req.param("id")!;
    checkMay(visit.caller, ...right === "operate" ? [right] : RIGHTS_TO_DECIDE);
    if (right !== "operate") checkMayAnswer(visit.caller, visit.site.runs.summary(runId), right);
    // A browser sends every line end of a form as CRLF, whatever was typed.
    const draft = Object.fromEntries([...c.var.form].map(([name, value]) => [name, value.replaceAll("\r\n", "\n")]));
    try {
      const form = checkShape(documentOf("the form", draft), v.object(entries), "InvalidRequest").value;
      session.notice = { tone: "done", text: await act(visit, runId, form), help: whoGoesOn(visit, runId) };
      return c.redirect(draft.from === "inbox" ? "/console" : `/console/runs/${runId}`, 303);
    } catch (thrown) {
      if (!(thrown instanceof ToubaError)) throw thrown;
      if (statusOf(thrown.code) >= 500) visit.site.log(thrown);
      visit.notice = lostRace(visit, runId, draft.id) ?? noticeOf(visit.site, thrown);
      return await respond(c, runPage(visit, runId, draft), statusOf(thrown.code));
    }
  });
}

const id = v.string();
const { decision, comment, text, outcome } = ANSWER_FIELDS;

runAction("decide", "approval", { id, decision, comment }, async ({ site, caller }, runId, form) => {
  const given = { decision: form.decision, comment: form.comment || undefined, ...signerOf(caller) };
  await site.runs.answer(runId, { id: form.id, decision: given, ...actorOf(caller) });
  return form.decision === "approved" ? "Approved." : "Rejected.";
});

runAction("answer", "interaction", { id, text }, async ({ site, caller }, runId, form) => {
  await site.runs.answer(runId, { ...form, ...actorOf(caller) });
  return "Answer sent.";
});

runAction("resolve", "operate", { id, outcome, result: text }, async ({ site, caller }, runId, form) => {
  const result = form.outcome === "applied" ? readResult(form.result) : undefined;
  const resolution = toResolution({ outcome: form.outcome, result }, "InvalidRequest");
  await site.runs.answer(runId, { id: form.id, resolution, ...actorOf(caller) });
  return "Settled.";
});

runAction("resume", "operate", {}, async ({ site }, runId) => {
  await site.runs.resume(runId);
  return "Resumed.";
});

runAction("retry", "operate", {}, async ({ site, caller }, runId) => {
  await site.runs.retry(runId, actorOf(caller));
  return "Retrying from the call that failed.";
});

runAction("cancel", "operate", {}, async ({ site, caller }, runId) => {
  await site.runs.cancel(runId, actorOf(caller));
  return site.runs.summary(runId).status === "cancelled" ? "Cancelled." : "It ended before it could be cancelled.";
});

actions.post("/marks/clear", async (c) => {
  const { site, caller } = c.var.visit;
  checkMay(caller, "operate");
  await site.runs.records.marks.clear(c.var.form.get("identity") ?? "", actorOf(caller));
  c.var.session.notice = { tone: "done", text: "The mark is cleared." };
  return c.redirect("/console/authority", 303);
});

actions.post("/remembered/forget", async (c) => {
  const { visit: { site: { runs: { records } }, caller }, form } = c.var;
  // A later answer may be given the id of one that is gone, so the time is compared too.
  const answer = rememberedAnswers(records).find(({ id, at }) =>
    String(id) === form.get("id") && at === form.get("at")
  );
  if (answer && !mayForget(caller, answer)) checkMay(caller, "operate");
  if (answer) await forgetAnswer(records, answer.id, actorOf(caller));
  c.var.session.notice = { tone: "done", text: "Taken back.", help: "The next such call asks again." };
  return c.redirect("/console/remembered", 303);
});

actions.post("/changes/accept", async (c) => {
  const { site, caller } = c.var.visit;
  checkMay(caller, "operate");
  await site.runs.records.acceptChange(c.var.form.get("digest") ?? "", actorOf(caller));
  c.var.session.notice = { tone: "done", text: "The change is in force." };
  return c.redirect("/console/authority", 303);
});

function actorOf({ subject_ref }: Identity): Actor {
  return { by: subject_ref, via: "console" };
}

function readResult(typed: string): unknown {
  try {
    return typed.trim() === "" ? undefined : parseJsonc(typed, { file: "the result", code: "InvalidRequest" }).value;
  } catch {
    throw new ToubaError("InvalidRequest", "the result is not JSON", {
      help: 'put a text in double quotes, as in "paid", and write a record as in {"id": "pay_81"}',
    });
  }
}

/** Deciding a gateway's call only records, so the person is told when nothing is there to act on it. */
function whoGoesOn({ site: { runs: { records } } }: Visit, runId: string): string | undefined {
  const run = records.get(runId);
  const isLeftWaiting = run.phase !== "done" && records.isServedNow(run) === false;
  return isLeftWaiting ? "No gateway serves this call now. It goes on when its client repeats it." : undefined;
}

function lostRace({ site }: Visit, runId: string, questionId: string | undefined): Notice | undefined {
  const first = site.runs.records.actions(site.runs.summary(runId)).find(({ question_id }) =>
    question_id === questionId
  );
  return first && { tone: "refused", text: `Already ${describeAction(first)}.`, help: "Nothing more was recorded." };
}

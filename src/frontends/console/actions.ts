/** What the console's forms do. Each checks the caller's right, and leaves every other rule to the run service. */

import * as v from "valibot";
import { Hono } from "hono";
import { REMEMBER_SCOPES } from "../../core/authority/rules/remembering.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { isObject } from "../../core/json/is_object.ts";
import { documentOf, parseJsonc } from "../../core/json/jsonc.ts";
import { checkShape, oneOf } from "../../core/json/shape.ts";
import { ANSWER_FIELDS, toResolution } from "../../core/runtime/answer_shapes.ts";
import type { Actor } from "../../core/runtime/audit_events.ts";
import type { Question } from "../../core/runtime/questions.ts";
import { within } from "../../core/runtime/within.ts";
import type { GivenAnswer } from "../../host/answer.ts";
import { statusOf } from "../../host/http_status.ts";
import { headlineOfQuestion } from "../../host/questions_for.ts";
import { forgetAnswer, rememberedAnswers } from "../../host/remember.ts";
import { checkMay, checkMayAnswer, checkMayRemember, type Identity, mayForget, signerOf } from "../../host/rights.ts";
import type { OpenQuestion, RunRecords } from "../../host/run_records.ts";
import { once } from "./answered.ts";
import type { Draft } from "./pages/cards.ts";
import { describeAction, runPage } from "./pages/run.ts";
import { isFromScript, noticeOf, respond } from "./respond.ts";
import type { Flash } from "./sessions.ts";
import type { ConsoleEnv, Visit } from "./visit.ts";

export const actions = new Hono<ConsoleEnv>();

/** How long a page with no script waits to say how the run went on. */
const OUTCOME_MS = 2000;

/** Asks the person to confirm. The form is then sent again with `confirmed` set. */
class Unconfirmed extends ToubaError {
  constructor(message: string) {
    super("InvalidRequest", message, { help: "nothing is recorded yet: tick the box to confirm, and send it again" });
  }
}

/**
 * Adds the route for a form that acts on a run. `answers` is the kind of question that it answers, and a form with none
 * needs `operate`. `act` returns the message for the person. A refusal shows the run's page again, with what they had
 * typed.
 */
function runAction<Entries extends v.ObjectEntries>(
  verb: string,
  answers: Question["kind"] | undefined,
  entries: Entries,
  act: (visit: Visit, runId: string, form: v.InferOutput<v.ObjectSchema<Entries, undefined>>) => Promise<string>,
): void {
  actions.post(`/runs/:id/${verb}`, async (c) => {
    const { visit, session } = c.var;
    const { site, caller } = visit;
    const runId = c.req.param("id")!;
    if (answers === "approval" || answers === "interaction") checkMayAnswer(caller, site.runs.summary(runId), answers);
    else checkMay(caller, "operate");
    // A browser sends every line end of a form as CRLF, whatever was typed.
    const draft = Object.fromEntries([...c.var.form].map(([name, value]) => [name, value.replaceAll("\r\n", "\n")]));
    let notice: Flash;
    try {
      const form = checkShape(documentOf("the form", draft), v.object(entries), "InvalidRequest").value;
      const open = openQuestion(site.runs.records, runId, draft.id);
      const about = { runId, ...open && { questionId: open.question.id, headline: headlineOfQuestion(open) } };
      notice = await once(visit, [c.req.path, draft], about, async () => {
        return { tone: "done", text: await act(visit, runId, form), help: whoGoesOn(visit, runId) };
      });
    } catch (thrown) {
      if (!(thrown instanceof ToubaError)) throw thrown;
      const [status, needsConfirming] = [statusOf(thrown.code), thrown instanceof Unconfirmed];
      if (status >= 500) site.log(thrown);
      notice = answeredAlready(visit, runId, draft) ?? noticeOf(site, thrown);
      if (notice.tone === "refused") {
        if (isFromScript(c)) return Response.json({ ...notice, needsConfirming }, { status });
        visit.notice = notice;
        return await respond(
          c,
          runPage(visit, runId, { ...draft, needsConfirming: needsConfirming ? "yes" : "" }),
          status,
        );
      }
    }
    if (isFromScript(c)) return Response.json(notice);
    if (answers) await within(OUTCOME_MS, site.runs.settled(runId));
    const run = site.runs.summary(runId);
    const failure = answers && run.status === "failure" ? `The run then failed: ${run.reason}.` : undefined;
    session.notice = { ...notice, help: failure ?? notice.help };
    return c.redirect(/^\/console[/?][!-~]*$/.test(draft.back ?? "") ? draft.back! : `/console/runs/${runId}`, 303);
  });
}

const id = v.string();
const confirmed = v.optional(v.string());
const { decision, comment, text, outcome } = ANSWER_FIELDS;
const remember = v.optional(oneOf(["", ...REMEMBER_SCOPES]));

const REMEMBERED = {
  conversation: "Approved for this conversation.",
  always: "Approved, and written into the manifest.",
};

runAction("decide", "approval", { id, decision, comment, remember }, async (visit, runId, form) => {
  const remember = form.decision === "approved" && form.remember || undefined;
  checkMayRemember(visit.caller, remember);
  const given = { decision: form.decision, comment: form.comment || undefined, ...signerOf(visit.caller) };
  await answer(visit, runId, { id: form.id, decision: given, remember });
  return form.decision === "rejected" ? "Rejected." : remember ? REMEMBERED[remember] : "Approved.";
});

runAction("answer", "interaction", { id, text, confirmed }, async (visit, runId, { id, text, confirmed }) => {
  if (text.trim() === "" && !confirmed) throw new Unconfirmed("the answer is empty");
  await answer(visit, runId, { id, text });
  return "Answer sent.";
});

runAction("resolve", "effect", { id, outcome, result: text, confirmed }, async (visit, runId, form) => {
  if (form.outcome === "not_applied" && !form.confirmed && !visit.site.runs.records.get(runId).is_cancelled) {
    throw new Unconfirmed("if the first call did act, calling again does it twice");
  }
  const result = form.outcome === "applied" ? readResult(form.result) : undefined;
  await answer(visit, runId, {
    id: form.id,
    resolution: toResolution({ outcome: form.outcome, result }, "InvalidRequest"),
  });
  return "Settled.";
});

runAction("resume", undefined, {}, async ({ site }, runId) => {
  await site.runs.resume(runId);
  return "Resumed.";
});

runAction("retry", undefined, {}, async ({ site, caller }, runId) => {
  await site.runs.retry(runId, actorOf(caller));
  return "Retrying from the call that failed.";
});

runAction("cancel", undefined, {}, async ({ site, caller }, runId) => {
  await site.runs.cancel(runId, actorOf(caller));
  return site.runs.summary(runId).status === "cancelled" ? "Cancelled." : "It ended before it could be cancelled.";
});

actions.post("/marks/clear", async (c) => {
  const { site, caller } = c.var.visit;
  checkMay(caller, "operate");
  const [{ marks }, identity] = [site.runs.records, c.var.form.get("identity") ?? ""];
  await marks.clear(identity, actorOf(caller), Number(c.var.form.get("since")) || 0);
  c.var.session.notice = marks.get(identity)
    ? {
      tone: "refused",
      text: "That client has read untrusted data again since.",
      help: "Its new mark is not cleared.",
    }
    : { tone: "done", text: "The mark is cleared." };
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

function answer({ site, caller }: Visit, runId: string, given: GivenAnswer & { id: string }): Promise<void> {
  return site.runs.answer(runId, { ...given, ...actorOf(caller) });
}

function openQuestion(records: RunRecords, runId: string, id: string | undefined): OpenQuestion | undefined {
  return id === undefined ? undefined : records.questions({ run: records.summary(runId).id, id, limit: 1 })[0];
}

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

/**
 * Deciding a gateway's call only records the decision, so the person is told if no gateway is there to carry it out.
 */
function whoGoesOn({ site: { runs: { records } } }: Visit, runId: string): string | undefined {
  const run = records.get(runId);
  const isLeftWaiting = run.phase !== "done" && records.isServedNow(run) === false;
  return isLeftWaiting ? "No gateway serves this call now. It goes on when its client repeats it." : undefined;
}

/** Repeating one's own decision, as from a second tab, is not an error. */
function answeredAlready({ site, caller }: Visit, runId: string, { id, decision }: Draft): Flash | undefined {
  const first = site.runs.records.actions(site.runs.summary(runId)).find(({ question_id }) => question_id === id);
  if (!first) return undefined;
  const isRepeat = first.by === (caller.subject_ref ?? null) && isObject(first.value) && "decision" in first.value &&
    first.value.decision === decision;
  return {
    tone: isRepeat ? "done" : "refused",
    text: `Already ${describeAction(first)}.`,
    help: "Nothing more was recorded.",
  };
}

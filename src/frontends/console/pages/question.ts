import { html } from "hono/html";
import { moduleOf, nameOf } from "../../../core/air/refs.ts";
import { requiredRoles } from "../../../core/authority/rules/approval_policy.ts";
import { describeCause } from "../../../core/authority/rules/decide_call.ts";
import type { PendingApproval, PendingInteraction, UnresolvedEffect } from "../../../core/runtime/questions.ts";
import { subjectOf } from "../../../host/questions_for.ts";
import { mayRead, refusalToAnswer } from "../../../host/rights.ts";
import type { OpenQuestion } from "../../../host/run_records.ts";
import { type Phrase, toned } from "../../../tooling/inspect/report.ts";
import type { Visit } from "../visit.ts";
import { badge, type Content, facts, form, type Html, runLink, sentence, time, who } from "./parts.ts";
import { hasHidden, json, value } from "./value.ts";

/** Past this the inbox links to the run's page, since nobody should answer what they were shown only a part of. */
const MAX_INBOX_LENGTH = 8000;

const HIDDEN_WARNING =
  "This holds characters that are invisible or change the direction of text. Each is shown as its code.";

/** What was typed into a form that was refused. */
export type Draft = Record<string, string | undefined>;

interface Card {
  kind: Phrase;
  /** The arguments, or whatever else is put to the person. */
  shown: unknown;
  why?: string[];
  rows?: Parameters<typeof facts>[0];
  verb: string;
  controls: Content;
}

/** One thing that a run waits for, with all that a person needs to answer it. */
export function questionCard(visit: Visit, open: OpenQuestion, from: "inbox" | "run", draft: Draft = {}): Html {
  const { run_id, entry_ref, initiator, asked_at, question } = open;
  const typed = draft.id === question.id ? draft : {};
  const { kind, shown, why = [], rows = [], verb, controls } = cardOf(visit, open, typed);
  const subject = subjectOf(open);
  const refusal = refusalToAnswer(visit.caller, open, question);
  const isTooLong = from === "inbox" && JSON.stringify(shown).length > MAX_INBOX_LENGTH;
  const isLinked = from === "inbox" && mayRead(visit.caller, open);
  const run = [nameOf(entry_ref), " ", html`<code>${run_id.slice(0, 8)}</code>`];
  const whole = (): Html =>
    html`
      ${hasHidden(shown) && html`<p class="notice open">${HIDDEN_WARNING}</p>`}
      <div class="value">${value(shown)}</div>
      ${typeof shown === "object" && html`<details><summary>As JSON</summary>${json(shown)}</details>`}
      ${refusal
        ? html`<p class="muted">You cannot answer this. ${sentence(refusal.message)}</p>`
        : form(visit, `/runs/${run_id}/${verb}`, { id: question.id, from }, controls)}
    `;
  return html`
    <article class="question card" data-key="${run_id} ${question.id}">
      <header>
        <h2>${nameOf(subject)} <span class="muted">${moduleOf(subject)}</span></h2>
        ${badge(kind)}
      </header>
      <aside>
        ${facts([
          why.length > 0 && ["Why", why.map((each) => html`<p>${sentence(each)}</p>`)],
          ["Asked by", [who(initiator), ", ", time(asked_at)]],
          ...rows,
          from === "inbox" && ["Run", isLinked ? runLink(run_id, run) : run],
        ])}
      </aside>
      <div>${isTooLong ? runLink(run_id, "This one is long. Open it to read all of it and answer.") : whole()}</div>
    </article>
  `;
}

function cardOf({ site }: Visit, { run_id, question }: OpenQuestion, typed: Draft): Card {
  if (question.kind === "approval") return approvalCard(question, typed);
  if (question.kind === "interaction") return interactionCard(question, typed);
  return effectCard(question, typed, site.runs.records.get(run_id).is_cancelled);
}

function whoAsks({ approval_ref }: PendingApproval): string {
  if (approval_ref.startsWith("approval:tool:")) return "this tool's policy asks a person before the call is made";
  if (approval_ref.startsWith("approval:agent:")) return "the agent asked for a person's review";
  return "the program asks a person at this step";
}

function approvalCard(approval: PendingApproval, typed: Draft): Card {
  const { context, causes, expires_at } = approval;
  return {
    kind: toned("open", "Needs approval"),
    shown: context,
    why: causes?.map(describeCause) ?? [whoAsks(approval)],
    rows: [["Who decides", signersOf(approval)], ["Expires", expires_at ? time(expires_at) : "Never"]],
    verb: "decide",
    controls: html`
      ${textArea("Comment (optional)", "comment", typed)}
      <div class="buttons">
        <button class="primary" name="decision" value="approved">Approve</button>
        <button class="danger" name="decision" value="rejected">Reject</button>
      </div>
    `,
  };
}

function signersOf({ policy, initiator, previous_signer }: PendingApproval): string {
  const roles = requiredRoles(policy);
  const excluded = [
    policy.distinct_from?.includes("initiator") && initiator,
    policy.distinct_from?.includes("previous") && previous_signer,
    ...policy.exclude_signers ?? [],
  ].filter(Boolean);
  const anyone = roles.length > 0 ? `Anyone in ${roles.join(" and ")}` : "Anyone";
  return excluded.length > 0 ? `${anyone}, except ${excluded.join(", ")}` : anyone;
}

function interactionCard({ prompt }: PendingInteraction, typed: Draft): Card {
  return {
    kind: toned("plain", "Question"),
    shown: prompt,
    verb: "answer",
    controls: html`
      ${textArea("Your answer", "text", typed)}
      <div class="buttons"><button class="primary">Send answer</button></div>
    `,
  };
}

/** A run that was cancelled goes no further, so settling its call only records what happened. */
function effectCard({ arguments: args, effect_id }: UnresolvedEffect, typed: Draft, isCancelled: boolean): Card {
  return {
    kind: toned("refused", "Outcome unknown"),
    shown: args,
    why: ["the call was sent and no answer came, so look in the other system to see whether it acted"],
    rows: [["Effect", html`<code>${effect_id}</code>`]],
    verb: "resolve",
    controls: html`
      ${textArea("If it acted: what the tool would have returned, as JSON", "result", typed)}
      <div class="buttons">
        <button name="outcome" value="applied">It acted${!isCancelled && ": go on"}</button>
        <button name="outcome" value="not_applied">It did not${!isCancelled && ": call again"}</button>
      </div>
    `,
  };
}

/** Not an `input`, in which Enter would press the form's first button. */
function textArea(label: string, name: string, typed: Draft): Html {
  return html`<label>${label}<textarea name="${name}" rows="1">${typed[name]}</textarea></label>`;
}

/** What a card says and offers, for each kind of question. */

import { html } from "hono/html";
import { type JsonSchema, schemaOfType } from "../../../core/air/json_schema.ts";
import type { Tool } from "../../../core/air/model.ts";
import { requiredRoles } from "../../../core/authority/rules/approval_policy.ts";
import { describeCause } from "../../../core/authority/rules/decide_call.ts";
import { describeRememberable } from "../../../core/authority/rules/remembering.ts";
import { isServerTool } from "../../../core/authority/servers/server_refs.ts";
import { isObject } from "../../../core/json/is_object.ts";
import type { PendingApproval, PendingInteraction, UnresolvedEffect } from "../../../core/runtime/questions.ts";
import { fileBefore, fileWriteOf } from "../../../host/file_before.ts";
import { type HostRequest, REACH_HOST } from "../../../host/host_question.ts";
import type { OpenHost } from "../../../host/open_host.ts";
import { subjectOf } from "../../../host/questions_for.ts";
import { maySeeFileBefore, rememberScopesOf } from "../../../host/rights.ts";
import type { OpenQuestion } from "../../../host/run_records.ts";
import { type Phrase, toned } from "../../../tooling/inspect/report.ts";
import type { Visit } from "../visit.ts";
import { fileWrite } from "./file_write.ts";
import { marked } from "./hidden.ts";
import { type Content, type facts, folded, type Html, time } from "./parts.ts";
import { json, value } from "./value.ts";

/** Larger arguments are not sent a second time, as JSON. */
const MAX_JSON_LENGTH = 8000;

const SCOPE_LABELS = { conversation: "For this conversation", always: "Always" };

/** What the person typed into a form that was refused. */
export type Draft = Record<string, string | undefined>;

interface Card {
  kind: Phrase;
  /** In place of the tool's name. */
  title?: Content;
  gist?: string;
  /** The arguments, or whatever else is put to the person. */
  shown: Html;
  why?: string[];
  rows?: Parameters<typeof facts>[0];
  verb: string;
  controls: Content;
  buttons: Content;
}

export async function cardOf(visit: Visit, open: OpenQuestion, typed: Draft): Promise<Card> {
  const { question } = open;
  if (question.kind === "interaction") return interactionCard(question, typed);
  if (question.kind === "effect") return await effectCard(visit, open, question, typed);
  const particular = open.entry_ref === REACH_HOST.ref ? aboutHost(question) : await aboutFile(visit, open, question);
  return { ...approvalCard(visit, question, typed), ...particular };
}

function approvalCard(visit: Visit, approval: PendingApproval, typed: Draft): Card {
  const { context, causes, expires_at } = approval;
  return {
    kind: toned("open", "Needs approval"),
    shown: argumentsOf(context),
    why: causes?.map(describeCause) ?? [whoAsks(approval)],
    rows: [["Who decides", signersOf(approval)], ["Expires", expires_at ? time(expires_at) : "Never"]],
    verb: "decide",
    controls: [howLong(visit, approval, typed), textArea("Comment (optional)", "comment", typed)],
    buttons: html`
      <button class="primary" name="decision" value="approved">Approve</button>
      <button class="danger" name="decision" value="rejected">Reject</button>
    `,
  };
}

function aboutHost({ context }: PendingApproval): Partial<Card> {
  const { process, host, call, arguments: args } = context as HostRequest;
  return {
    kind: toned("open", "New host"),
    title: html`Let ${process} reach <code>${marked(host)}</code>?`,
    shown: html`
      <p class="muted small">
        Nothing has been sent there. If you approve, ${process} can send that host anything that it can read.
      </p>
      ${call && html`<p>It asks during a call of <strong>${call}</strong>:</p>${argumentsOf(args)}`}
    `,
    why: [`this host is not among those that ${process} may reach`],
  };
}

async function aboutFile(visit: Visit, open: OpenQuestion, { context }: PendingApproval): Promise<Partial<Card>> {
  const write = maySeeFileBefore(visit.caller, open) ? fileWriteOf(subjectOf(open), context) : undefined;
  const host = write && await visit.site.runs.hostOf(open.run_id);
  const before = host && fileBefore(host, write, open.initiator ?? undefined);
  if (!before) return {};
  const { gist, view } = fileWrite(write, before);
  return { gist, shown: view };
}

function argumentsOf(given: unknown): Html {
  const hasJson = typeof given === "object" && JSON.stringify(given).length <= MAX_JSON_LENGTH;
  return html`${value(given)}${hasJson && folded("As JSON", json(given))}`;
}

function howLong({ caller }: Visit, approval: PendingApproval, typed: Draft): Content {
  const scopes = rememberScopesOf(caller, approval);
  const choice = (scope: string, label: string): Html =>
    html`<label class="choice"><input type="radio" name="remember" value="${scope}" ${
      scope === (typed.remember ?? "") && "checked"
    }>${label}</label>`;
  return scopes.length > 0 && html`
    <fieldset>
      <legend>Approve</legend>
      ${choice("", "Once")} ${scopes.map((scope) => choice(scope, SCOPE_LABELS[scope]))}
      <p class="muted small">
        Beyond once, this is the rule: <code>${marked(
          describeRememberable(approval.remember!),
        )}</code>.
        ${scopes.includes("always") && "“Always” writes it into the manifest, for every caller."}
      </p>
    </fieldset>
  `;
}

function whoAsks({ approval_ref }: PendingApproval): string {
  if (approval_ref.startsWith("approval:tool:")) return "this tool's policy asks a person before the call is made";
  if (approval_ref.startsWith("approval:agent:")) return "the agent asked for a person's review";
  return "the program asks a person at this step";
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
    shown: value(prompt),
    verb: "answer",
    controls: [textArea("Your answer", "text", typed), confirmation("I mean to send an empty answer", typed)],
    buttons: html`<button class="primary">Send answer</button>`,
  };
}

/** A cancelled run never continues, so resolving its call only records what happened. */
async function effectCard(
  { site }: Visit,
  { run_id }: OpenQuestion,
  effect: UnresolvedEffect,
  typed: Draft,
): Promise<Card> {
  const goesOn = !site.runs.records.get(run_id).is_cancelled;
  const shape = resultShape(await site.runs.hostOf(run_id), effect);
  const result = [
    textArea(
      `${effect.acted ? "Its right result" : "If it took effect: what the tool would have returned"}, as JSON`,
      "result",
      typed,
    ),
    shape && html`<p class="muted small">The result has this shape: <code>${shape}</code></p>`,
  ];
  const common: Pick<Card, "shown" | "rows" | "verb"> = {
    shown: argumentsOf(effect.arguments),
    rows: [["Effect", html`<code>${effect.effect_id}</code>`]],
    verb: "resolve",
  };
  const applied = html`<button name="outcome" value="applied">It took effect${goesOn && ": go on"}</button>`;
  if (effect.acted) {
    const why = ["the call took effect, and gave no result that the run could use"];
    return { ...common, kind: toned("refused", "Result missing"), why, controls: result, buttons: applied };
  }
  return {
    ...common,
    kind: toned("refused", "Outcome unknown"),
    why: ["the call was sent and no answer came, so look in the other system to see whether it took effect"],
    controls: [...result, confirmation("I have checked that it had no effect", typed)],
    buttons: html`
      ${applied}
      <button name="outcome" value="not_applied">It did not${goesOn && ": call again"}</button>
      ${goesOn && html`<button name="outcome" value="failed">It did not: fail the call</button>`}
    `,
  };
}

function resultShape(host: OpenHost | undefined, { tool_ref }: UnresolvedEffect): string | undefined {
  const tool = host?.program.find(tool_ref) as Tool | undefined;
  if (!host || !tool) return undefined;
  if (isServerTool(tool)) return '{"content": [{"type": "text", "text": "…"}]}';
  return tool.gives === null ? "null" : shapeOf(schemaOfType(host.program, tool.gives));
}

function shapeOf({ type, format, enum: members, items, properties }: JsonSchema): string {
  if (Array.isArray(members)) return members.map((member) => JSON.stringify(member)).join(" | ");
  if (type === "string") return format === "date" ? '"YYYY-MM-DD"' : '"text"';
  if (type === "array") return `[${shapeOf(items as JsonSchema)}, …]`;
  if (!isObject(properties)) return String(type ?? "any JSON");
  return `{${
    Object.entries(properties).map(([name, field]) => `"${name}": ${shapeOf(field as JsonSchema)}`).join(", ")
  }}`;
}

/** Not an `input`, in which Enter would press the form's first button. */
function textArea(label: string, name: string, typed: Draft): Html {
  return html`<label>${label}<textarea name="${name}" rows="1">${typed[name]}</textarea></label>`;
}

/** A checkbox that appears once the form has been sent without it, so that a double click cannot confirm. */
function confirmation(label: string, typed: Draft): Html {
  return html`<label class="choice confirmation" ${
    !typed.needsConfirming && "hidden"
  }><input type="checkbox" name="confirmed">${label}</label>`;
}

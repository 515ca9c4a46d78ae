import { describeCause } from "../../../core/authority/rules/decide_call.ts";
import { headlineOf } from "../../../core/authority/rules/headline.ts";
import { describeRememberable, namesSigners } from "../../../core/authority/rules/remembering.ts";
import { reviewableJson } from "../../../core/json/reviewable_json.ts";
import type { PendingApproval, PendingInteraction } from "../../../core/runtime/questions.ts";
import type { RunReport } from "../../../core/runtime/result.ts";
import type { GivenAnswer } from "../../../host/answer.ts";
import { HOST_APPROVAL, type HostRequest } from "../../../host/host_question.ts";
import { answerableBy, type Identity, isRemote, rememberScopesOf } from "../../../host/rights.ts";
import { type Json, objectOf } from "../../../platform/mcp/protocol.ts";
import type { Exchange } from "./exchange.ts";

export type Askable = PendingApproval | PendingInteraction;

/**
 * The question that the client's user may answer, if any. Touba cannot tell who answers an elicitation, so approvals
 * that name their signers are left out.
 */
export function askableOf(
  { pending_approvals, pending_interactions }: RunReport,
  exchange: Exchange,
): Askable | undefined {
  const { elicitation } = exchange.capabilities;
  const { form, url } = objectOf(elicitation);
  // A client that names no mode supports the `form` mode, which is the older one.
  if (!elicitation || (url && !form)) return undefined;
  // A client is told only of its own identity's runs.
  if (!answerableBy(exchange.session.identity, "approval")) return undefined;
  return pending_approvals.find(({ policy }) => !namesSigners(policy)) ??
    pending_interactions[0];
}

/**
 * Builds the elicitation for a question. `link` gives its address in the console, and is called only if the arguments
 * do not fit in the message.
 */
export async function elicitationFor(
  question: Askable,
  toolName: string,
  identity: Identity,
  link: () => Promise<string | undefined>,
): Promise<Json> {
  if (question.kind === "interaction") {
    const properties = { answer: { type: "string", title: "Answer" } };
    return {
      mode: "form",
      message: question.prompt,
      requestedSchema: { type: "object", properties, required: ["answer"] },
    };
  }
  // Some clients accept an elicitation with no fields without showing it, so approving takes an explicit field.
  const properties = { approve: { type: "boolean", title: "Approve" }, ...rememberField(question, identity) };
  return {
    mode: "form",
    message: await approvalMessage(question, toolName, link),
    requestedSchema: { type: "object", properties, required: ["approve"] },
  };
}

/** Some clients show only the first three lines of a message, each cut to the width of the terminal. */
const MAX_LINE_LENGTH = 100;

async function approvalMessage(
  approval: PendingApproval,
  toolName: string,
  link: () => Promise<string | undefined>,
): Promise<string> {
  const request = approval.approval_ref === HOST_APPROVAL ? approval.context as HostRequest : undefined;
  const shown = request ? request.arguments : approval.context;
  const headline = request
    ? `Let ${request.process} reach ${request.host}, for ${headlineOf(toolName, shown)}?`
    : `Approve ${headlineOf(toolName, shown)}?`;
  const why = approval.causes?.length ? [`Asked${causesOf(approval).slice(1)}.`] : [];
  const inOneLine = reviewableJson(shown);
  if (inOneLine.length <= MAX_LINE_LENGTH) return [headline, inOneLine, ...why].join("\n");
  const address = await link() ?? "touba console";
  return [
    headline,
    "The arguments do not fit here. Read them before you approve:",
    address,
    ...why,
    "",
    reviewableJson(shown, 2),
  ].join("\n");
}

const SCOPE_TITLES = { conversation: "For this conversation", always: "Always, in the manifest" };

function rememberField(approval: PendingApproval, identity: Identity): Json {
  const scopes = rememberScopesOf(identity, approval);
  if (scopes.length === 0) return {};
  const remember = {
    type: "string",
    title: "Remember",
    description: reviewableJson(describeRememberable(approval.remember!)).slice(1, -1).replaceAll('\\"', '"'),
    enum: ["once", ...scopes],
    enumNames: ["Only this call", ...scopes.map((scope) => SCOPE_TITLES[scope])],
    default: "once",
  };
  return { remember };
}

/** Why an approval is asked for, where that is not simply the policy. */
export function causesOf({ causes = [] }: PendingApproval): string {
  return causes.length === 0 ? "" : `, since ${causes.map(describeCause).join(", and ")}`;
}

/** Reads the client's response. Some clients decline without showing the prompt, so only `approve: false` rejects. */
export function answerIn(
  response: unknown,
  question: Askable,
  identity: Identity,
): GivenAnswer & { id: string } | undefined {
  const { action, content } = objectOf(response);
  const { kind, id } = question;
  const { answer, approve, remember: wanted } = action === "accept" ? objectOf(content) : {} as Json;
  const by = isRemote(identity) ? identity.subject_ref : undefined;
  if (kind === "interaction") return typeof answer === "string" ? { id, text: answer, by, via: "mcp" } : undefined;
  if (typeof approve !== "boolean") return undefined;
  const remember = rememberScopesOf(identity, question as PendingApproval).find((scope) => scope === wanted);
  return {
    id,
    decision: { decision: approve ? "approved" : "rejected", ...by && { subject_ref: by } },
    remember,
    by,
    via: "mcp",
  };
}

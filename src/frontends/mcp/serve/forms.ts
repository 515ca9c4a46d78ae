import { needsNamedSigner, requiredRoles } from "../../../core/authority/rules/approval_policy.ts";
import { describeCause } from "../../../core/authority/rules/decide_call.ts";
import { reviewableJson } from "../../../core/json/reviewable_json.ts";
import type { PendingApproval, PendingInteraction } from "../../../core/runtime/questions.ts";
import type { RunReport } from "../../../core/runtime/result.ts";
import type { GivenAnswer } from "../../../host/answer.ts";
import { type Identity, isRemote, may } from "../../../host/rights.ts";
import { type Json, objectOf } from "../../../platform/mcp/protocol.ts";
import type { Exchange } from "./exchange.ts";

export type Askable = PendingApproval | PendingInteraction;

/** What the client's user can settle. Nobody knows who fills in a form, so some approvals are not theirs. */
export function askableOf(
  { pending_approvals, pending_interactions }: RunReport,
  exchange: Exchange,
): Askable | undefined {
  const { elicitation } = exchange.capabilities;
  const { form, url } = objectOf(elicitation);
  // A client that names no mode has forms, which came first.
  if (!elicitation || (url && !form) || !may(exchange.session.identity, "decide")) return undefined;
  return pending_approvals.find(({ policy }) => requiredRoles(policy).length === 0 && !needsNamedSigner(policy)) ??
    pending_interactions[0];
}

export function formFor(question: Askable, toolName: string): Json {
  if (question.kind === "interaction") {
    const properties = { answer: { type: "string", title: "Answer" } };
    return {
      mode: "form",
      message: question.prompt,
      requestedSchema: { type: "object", properties, required: ["answer"] },
    };
  }
  // Some clients accept a form that has no field without showing it, so a yes must be said in one.
  const properties = { approve: { type: "boolean", title: "Approve" } };
  return {
    mode: "form",
    message: `${toolName} needs your approval (${question.approval_ref})${causesOf(question)}:\n${
      reviewableJson(question.context, 2)
    }`,
    requestedSchema: { type: "object", properties, required: ["approve"] },
  };
}

/** Why an approval is asked for, where that is not simply the policy. */
export function causesOf({ causes = [] }: PendingApproval): string {
  return causes.length === 0 ? "" : `, since ${causes.map(describeCause).join(", and ")}`;
}

/** The answer in a returned form. Some clients decline forms unseen, so only a no that is said in one rejects. */
export function answerIn(
  form: unknown,
  { kind, id }: Askable,
  identity: Identity,
): GivenAnswer & { id: string } | undefined {
  const { action, content } = objectOf(form);
  const { answer, approve } = action === "accept" ? objectOf(content) : {} as Json;
  const by = isRemote(identity) ? identity.subject_ref : undefined;
  if (kind === "interaction") return typeof answer === "string" ? { id, text: answer, by, via: "mcp" } : undefined;
  if (typeof approve !== "boolean") return undefined;
  return {
    id,
    decision: { decision: approve ? "approved" : "rejected", ...by && { subject_ref: by } },
    by,
    via: "mcp",
  };
}

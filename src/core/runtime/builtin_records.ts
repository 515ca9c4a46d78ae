import type { Fields, Value } from "../air/model.ts";
import type { Answer, PendingApproval } from "./questions.ts";

/** The built-in record `Time`. */
export function timeRecord(ms: number): Fields {
  const text = new Date(ms).toISOString();
  return { ms, date: text.slice(0, 10), text };
}

/** The built-in record `Approval`. It is made from the recorded answer alone, so a replay gives the same value. */
export function approvalRecord(answer: Answer<PendingApproval>): Fields {
  const { comment, subject_ref, at } = answer.decision === "expired" ? {} : answer;
  return {
    decision: answer.decision,
    comment: optional(comment),
    decided_by: optional(subject_ref),
    decided_at: optional(at === undefined ? undefined : timeRecord(at)),
  };
}

function optional(value: Value | undefined): Fields {
  return value === undefined ? { present: false } : { present: true, value };
}

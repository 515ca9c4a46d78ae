import * as v from "valibot";
import type { Value } from "../air/model.ts";
import { REMEMBER_SCOPES } from "../authority/rules/remembering.ts";
import type { Code } from "../errors/codes.ts";
import { ToubaError } from "../errors/touba_error.ts";
import { nonEmptyText, oneOf } from "../json/shape.ts";
import type { Resolution } from "./questions.ts";

const DECISIONS = ["approved", "rejected"] as const;
const OUTCOMES = ["applied", "not_applied", "failed"] as const;

/** The schemas for the fields of an answer given as JSON. Each front end picks the fields that its callers may set. */
export const ANSWER_FIELDS = {
  decision: oneOf(DECISIONS),
  remember: v.optional(oneOf(REMEMBER_SCOPES)),
  comment: v.optional(v.string()),
  subject_ref: v.optional(nonEmptyText),
  roles: v.optional(v.array(v.string())),
  text: v.string(),
  outcome: oneOf(OUTCOMES),
  result: v.optional(v.unknown()),
};

/** `code` is the error code that the front end uses for a malformed request. */
export function toResolution(given: { outcome: Resolution["outcome"]; result?: unknown }, code: Code): Resolution {
  const { outcome, result } = given;
  if (outcome === "applied") return { outcome, result: (result ?? null) as Value };
  if (result === undefined) return { outcome };
  throw new ToubaError(code, "a call that had no effect has no result", {
    help: 'leave out "result", or say "applied"',
  });
}

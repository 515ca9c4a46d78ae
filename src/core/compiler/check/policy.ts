import { type ApprovalPolicy, DISTINCT_FROM } from "../../air/model.ts";
import type { Report } from "../report.ts";
import type * as Tree from "../syntax/tree.ts";
import { isOneOf, listed } from "../wording.ts";
import { stringOf, wholeNumber } from "./constants.ts";

const SETTINGS = ["role", "exclude_signers", "timeout_ms", "distinct_from"];

/** Checks who may approve, and for how long. Settings must be literals, so that a reviewer can see their values. */
export function checkPolicy(settings: Iterable<Tree.Named>, others: string[], report: Report): ApprovalPolicy {
  const policy: ApprovalPolicy = {};
  for (const setting of settings) {
    const { name, value } = setting;
    const text = stringOf(value) ?? "";
    const refuse = (wanted: string, example: string): void => {
      const help = `write: with ${name.text} as ${example}`;
      report.error(value.span, "InvalidHumanApprovalPolicy", `${name.text} is ${wanted}`, help);
    };
    if (others.includes(name.text) || value.kind === "unreadable") continue;
    if (name.text === "role") {
      if (text.trim()) policy.role = text;
      else refuse("a string literal that is not empty", '"finance"');
    } else if (name.text === "exclude_signers") {
      const signers = (value.kind === "list" ? value.items : [value]).map((item) => stringOf(item) ?? "");
      if (signers.every((signer) => signer.trim())) policy.exclude_signers = signers;
      else refuse("a list of string literals that are not empty", '["ana", "bo"]');
    } else if (name.text === "timeout_ms") {
      policy.timeout_ms = wholeNumber(setting, 1, "InvalidHumanApprovalPolicy", report);
    } else if (name.text === "distinct_from") {
      if (isOneOf(DISTINCT_FROM, text)) policy.distinct_from = text;
      else refuse(listed(DISTINCT_FROM.map((word) => `"${word}"`)), '"initiator"');
    } else {
      const known = [...others, ...SETTINGS];
      const help = report.suggest(name.text, known) ?? `it takes ${listed(known, "and")}`;
      report.error(name, "UnknownHumanApprovalArgument", `this approval takes no ${name.text}`, help);
    }
  }
  return policy;
}

import { CAPABILITIES, type Capability, type Tool } from "../../air/model.ts";
import type { Report } from "../report.ts";
import { isOneOf, listed } from "../wording.ts";
import { distinct } from "./distinct.ts";
import { type CallableEntity, isDamaged } from "./entities.ts";
import { checkPolicy } from "./policy.ts";

const MEMORY_CODES = { read: "MissingMemoryReadCapability", write: "MissingMemoryWriteCapability" } as const;

/** Checks the clauses that only a tool has, and returns them as AIR. */
export function checkTool(tool: CallableEntity, report: Report): Pick<Tool, "requires" | "secrets" | "approval"> {
  const { syntax } = tool;
  const requires: Capability[] = [];
  for (const [word, token] of distinct(syntax.requires, "DuplicateToolCapability", report)) {
    if (isOneOf(CAPABILITIES, word)) requires.push(word);
    else {
      const help = report.suggest(word, CAPABILITIES) ?? `the capabilities are ${listed(CAPABILITIES, "and")}`;
      report.error(token, "UnknownToolCapability", `there is no capability named ${word}`, help);
    }
  }
  const lacks = (capability: Capability): boolean => !requires.includes(capability) && !isDamaged(tool);
  if (syntax.secrets[0] && lacks("secret_read")) {
    const message = `${syntax.name.text} has secrets, and does not require secret_read`;
    report.error(syntax.secrets[0], "MissingToolSecretReadCapability", message, "add: requires secret_read");
  }
  for (const { name, access: { text: access } } of syntax.memories) {
    if ((access !== "read" && access !== "write") || !lacks(`memory_${access}`)) continue;
    const message = `${syntax.name.text} may ${access} ${name.text}, and does not require memory_${access}`;
    report.error(name, MEMORY_CODES[access], message, `add: requires memory_${access}`);
  }
  const settings = syntax.approval && distinct(syntax.approval, "DuplicateCallArgument", report).values();
  return {
    requires,
    secrets: [...distinct(syntax.secrets, "DuplicateToolSecret", report).keys()],
    approval: settings ? checkPolicy(settings, [], report) : null,
  };
}

import type { Code } from "../../errors/codes.ts";
import type { Report } from "../report.ts";
import type * as Tree from "../syntax/tree.ts";
import { isOneOf, listed } from "../wording.ts";
import { wholeNumber } from "./constants.ts";
import { distinct } from "./distinct.ts";

interface LimitRules<Name> {
  names: readonly Name[];
  least: number;
  invalid: Code;
  duplicate: Code;
}

/** Checks the lines of a `limits` block. */
export function checkLimits<Name extends string>(
  written: Tree.Named[],
  { names, least, invalid, duplicate }: LimitRules<Name>,
  report: Report,
): { [Limit in Name]?: number } {
  const limits: { [Limit in Name]?: number } = {};
  for (const [name, limit] of distinct(written, duplicate, report)) {
    if (isOneOf(names, name)) limits[name] = wholeNumber(limit, least, invalid, report);
    else {
      const help = report.suggest(name, names) ?? `the limits here are ${listed(names, "and")}`;
      report.error(limit.name, invalid, `there is no limit named ${name}`, help);
    }
  }
  return limits;
}

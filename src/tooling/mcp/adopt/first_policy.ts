/** Drafts the rules for a server's tools from their listings alone. */

import { kindOfName } from "../../../core/authority/rules/places.ts";
import type { Listed } from "../../../core/authority/servers/pins.ts";
import { asText } from "../../../core/json/as_text.ts";
import { objectOf } from "../../../platform/mcp/protocol.ts";

/** A tool's entry under a server's `tools`, as a manifest writes it. */
export type ToolRules =
  | { effect_contract: { kind: "none" }; trust?: { targets: string[] } }
  | { approval_policy: Record<string, never> };

export const ASKS: ToolRules = { approval_policy: {} };

/** The manifest's `untrusted_data` rule. A read with `targets` then asks if untrusted data could have chosen them. */
export const UNTRUSTED_DATA_RULE = { action: "ask" };

const READING_VERB = /^(get|list|search|read|find|query|describe|retrieve|fetch|show|view|lookup|count|inspect)$/;
/** As the last word these mean a read, as in `git_log`. As the first they may have side effects, as in `log_event`. */
const READING_NOUN = /^(status|log|diff|info|history)$/;
/** Any of these in a name, as in `find_and_replace` or `get_or_create`, says that the tool may do more than read. */
const SIDE_EFFECT_WORD = new RegExp(
  "^(and|or|then|add|append|apply|approve|archive|cancel|clear|close|create|delete|drop|edit|exec|execute|insert|kill|" +
    "mark|modify|move|patch|pay|pop|post|publish|purge|push|put|remove|rename|replace|reset|save|send|set|start|stop|" +
    "submit|sync|toggle|update|upload|upsert|write)$",
);
/** An argument that holds a program, or the method of a request, can do anything whatever the tool is called. */
const PROGRAM_ARGUMENT =
  /(^|_)(sql|statement|command|cmd|script|function|expression|method|action|operation)s?$|^code$/;

/**
 * Allows reads, and makes every other tool ask. `holdsHosts` says that the sandbox restricts the server's hosts. If it
 * does not, a read that takes an address could send data there, so such arguments become its `targets`.
 */
export function firstPolicy(tools: Listed[], { holdsHosts }: { holdsHosts: boolean }): Map<string, ToolRules> {
  return new Map(tools.map((tool): [string, ToolRules] => {
    // A name with a star would be taken for a pattern, and allow other tools than itself.
    if (!onlyReads(tool) || tool.name.includes("*")) return [tool.name, ASKS];
    const targets = holdsHosts ? [] : argumentsOf(tool.inputSchema).filter(takesAddress).map(([name]) => name);
    // A dot or a star in a target is part of a path, so no rule could name such an argument.
    if (targets.some((name) => /[.*]/.test(name))) return [tool.name, ASKS];
    return [tool.name, { effect_contract: { kind: "none" }, ...targets.length > 0 && { trust: { targets } } }];
  }));
}

/**
 * The server's own `readOnlyHint` is used if there is one. Otherwise the name and arguments must clearly show a read.
 */
function onlyReads({ name, annotations, inputSchema }: Listed): boolean {
  const { readOnlyHint, destructiveHint } = objectOf(annotations);
  if (typeof readOnlyHint === "boolean") return readOnlyHint;
  // A tool that is made from a web API may be named after its HTTP method, as `API-post-search` is.
  const words = inSnakeCase(name).replace(/^api_(post_(?=search|query))?/, "").split("_");
  const names = argumentsOf(inputSchema).map(([each]) => inSnakeCase(each));
  if (destructiveHint === true || words.some((word) => SIDE_EFFECT_WORD.test(word))) return false;
  if (names.some((each) => PROGRAM_ARGUMENT.test(each))) return false;
  // The `query` of `run_query` may be any SQL, and only a name such as `read_query` says otherwise.
  const verbs = words.slice(0, 2).filter((word) => word !== "query" || !names.includes("query"));
  return words[0] !== "run" && (verbs.some((word) => READING_VERB.test(word)) || READING_NOUN.test(words.at(-1)!));
}

function takesAddress([name, schema]: [string, unknown]): boolean {
  const { format, description, items, anyOf, oneOf } = objectOf(schema);
  // An email address in a read is only a search term, and not a destination.
  const isNamed = kindOfName(name) === "host"
    ? !/(^|_)(email|to|cc|bcc)s?$/.test(inSnakeCase(name))
    : /(^|_)(host|hostname|domain|href|webhook|site|website)s?$/.test(inSnakeCase(name));
  return isNamed || /^(ur[il]|iri|hostname)/.test(asText(format)) || /\bUR[IL]s?\b/.test(asText(description)) ||
    argumentsOf(schema).some(takesAddress) ||
    [items, anyOf, oneOf].flat().some((part) => part !== undefined && takesAddress(["", part]));
}

function argumentsOf(schema: unknown): [name: string, schema: unknown][] {
  return Object.entries(objectOf(objectOf(schema).properties));
}

function inSnakeCase(name: string): string {
  return name.replace(/([a-z])([A-Z])/g, "$1_$2").replace(/[^A-Za-z0-9]+/g, "_").toLowerCase();
}

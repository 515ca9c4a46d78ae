/** Finds the arguments that say where a call takes effect: a path, a URL, a mail address or an account. */

import type { Fields } from "../../air/model.ts";
import { isOptional } from "../../air/value_reader.ts";
import { isObject } from "../../json/is_object.ts";

export interface PlaceArgument {
  /** As a rule writes it, such as `to.*`. */
  path: string;
  kind: "path" | "folder" | "host" | "name";
  values: (string | number)[];
}

/** Guesses an argument's kind from its name. The first match counts. */
const NAMES: [RegExp, PlaceArgument["kind"] | "content"][] = [
  [/(^|_)(dir|directory|folder|cwd|root|repo_path)s?$/, "folder"],
  [/(^|_)(path|file|filename|filepath|source|destination|dest)s?$/, "path"],
  [/(^|_)(url|uri|link|endpoint|email|to|cc|bcc)s?$/, "host"],
  [
    /(^|_)(recipient|payee|account|iban|channel|owner|repo|repository|host|domain|bucket|database)s?(_id|_name)?$/,
    "name",
  ],
  [/(^|_)(participant|attendee|invitee|guest|assignee|reviewer)s?$/, "name"],
  [/(^|_)(content|text|body|message|string|query|sql|code|script|pattern|description|title|subject)s?$/, "content"],
];

/** Deeper arguments are ignored, because nobody would read a condition that listed them all. */
export const MAX_DEPTH = 4;

export function placesIn(args: Fields, isPlainJson: boolean): PlaceArgument[] {
  const places = new Map<string, PlaceArgument>();
  function visit(value: unknown, steps: string[], name: string): void {
    if (!isPlainJson && isObject(value) && isOptional(value)) return visit(value.value, steps, name);
    if (steps.length > MAX_DEPTH) return;
    if (Array.isArray(value)) {
      return value.forEach((item) => visit(item, isObject(item) ? steps : [...steps, "*"], name));
    }
    if (isObject(value)) return Object.entries(value).forEach(([key, part]) => visit(part, [...steps, key], key));
    if (typeof value !== "string" && typeof value !== "number") return;
    const kind = kindOf(name, value);
    const path = steps.join(".");
    if (kind) {
      places.set(path, {
        path,
        kind: places.get(path)?.kind ?? kind,
        values: [...places.get(path)?.values ?? [], value],
      });
    }
  }
  visit(args, [], "");
  return [...places.values()];
}

/** What kind of place an argument of this name would be. */
export function kindOfName(name: string): PlaceArgument["kind"] | "content" | undefined {
  const words = name.replace(/([a-z])([A-Z])/g, "$1_$2").replaceAll("-", "_").toLowerCase();
  return NAMES.find(([pattern]) => pattern.test(words))?.[1];
}

/** The host of a URL, with its port if that is not the usual one, or the domain of a mail address. */
export function hostOf(text: string): string | undefined {
  return (/^(?:mailto:)?[^@\s/]+@([^@\s/]+)$/.exec(text)?.[1] ?? URL.parse(text)?.host)?.toLowerCase() || undefined;
}

function kindOf(name: string, value: string | number): PlaceArgument["kind"] | undefined {
  const named = kindOfName(name);
  if (named === "content") return undefined;
  if (typeof value === "number") return named && "name";
  if (!/\s/.test(value) && hostOf(value)) return "host";
  if (named) return named === "host" ? "name" : named;
  return /^(\/|~\/)\S+$/.test(value) ? "path" : undefined;
}

/** The query's parameters, each beside how `openapi.json` describes it. */

import { parseInstant } from "../../../core/runtime/time.ts";
import { invalidRequest } from "./read_body.ts";
import type { ApiParameter } from "./operation.ts";
import { TEXT } from "./schemas.ts";

const DEFAULT_LIMIT = 50;
const MAX_LIMIT = 500;

export function inQuery(name: string, description: string, schema: object = TEXT): ApiParameter {
  return { name, in: "query", description, schema };
}

export function switchInQuery(name: string, description: string): ApiParameter {
  return inQuery(name, description, { type: "boolean", default: false });
}

export function readSwitch({ searchParams }: URL, { name }: ApiParameter): boolean {
  const given = searchParams.get(name) ?? "false";
  if (given === "true" || given === "false") return given === "true";
  throw invalidRequest(`${name} is true or false`, `write ?${name}=true`);
}

export function readChoice<Word extends string>(url: URL, name: string, words: readonly Word[]): Word | undefined {
  const given = url.searchParams.get(name) ?? undefined;
  const word = words.find((each) => each === given);
  if (word === given) return word;
  throw invalidRequest(`there is no such ${name}`, `give one of ${words.join(", ")}`);
}

export const PAGING = [
  inQuery("limit", "How many", { type: "integer", minimum: 1, maximum: MAX_LIMIT, default: DEFAULT_LIMIT }),
  inQuery("cursor", "The next_cursor of the page before"),
];

/** `next` is the field of the route's answer that leads to its next page. */
export function readLimit({ searchParams }: URL, next: string): number {
  const limit = searchParams.get("limit") ?? String(DEFAULT_LIMIT);
  if (/^[1-9]\d*$/.test(limit) && Number(limit) <= MAX_LIMIT) return Number(limit);
  throw invalidRequest(`limit is a whole number from 1 to ${MAX_LIMIT}`, `follow ${next} for more`);
}

/** A cursor is `prefix` followed by a number. The prefix keeps one list's cursor from being used on another. */
export function readPaging(url: URL, prefix = ""): { limit: number; cursor?: number } {
  const limit = readLimit(url, "next_cursor");
  const cursor = url.searchParams.get("cursor");
  if (cursor && !new RegExp(`^${prefix}\\d{1,15}$`).test(cursor)) {
    throw invalidRequest("cursor is not one that this route gave", "pass next_cursor as it came");
  }
  return { limit, cursor: cursor ? Number(cursor.slice(prefix.length)) : undefined };
}

export function readInstant({ searchParams }: URL, name: string): string | undefined {
  // A query reads the + of an offset as a space.
  const given = searchParams.get(name)?.replace(/ (?=\d\d:\d\d$)/, "+");
  if (given === undefined) return undefined;
  const instant = parseInstant(given);
  if (instant) return instant.toISOString();
  throw invalidRequest(`${name} is a date, or an instant with its zone`, "write 2026-01-31 or 2026-01-31T12:00:00Z");
}

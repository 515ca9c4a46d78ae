import * as v from "valibot";
import { canonicalJson } from "../../json/canonical_digest.ts";
import { isObject } from "../../json/is_object.ts";
import { mapSchemas } from "../../json/map_schemas.ts";
import { dictionary, nonEmptyText, object, oneOf } from "../../json/shape.ts";

export const PINS_VERSION = "touba-pins-v1";

/** A tool or a prompt, with every key that its server gave it. */
export interface Listed {
  name: string;
  [key: string]: unknown;
}

export function isListed(value: unknown): value is Listed {
  return isObject(value) && typeof value.name === "string" && value.name !== "";
}

const anyObject = v.custom<Record<string, unknown>>(isObject, "an object");
const listed = v.array(v.custom<Listed>(isListed, "an object with a name"));

/** The package that Touba installs for a server, as its command names it, and a line for each of its dependencies. */
const installed = object({
  package: nonEmptyText,
  options: v.optional(v.array(v.string())),
  lock: v.array(v.string()),
});
export type Installed = v.InferOutput<typeof installed>;

const serverPins = object({
  /** What the server calls itself. It is passed on, and never compared, since it holds a version. */
  server_info: v.optional(anyObject),
  capabilities: anyObject,
  instructions: v.optional(v.string()),
  tools: listed,
  prompts: listed,
  installed: v.optional(installed),
});

export const pinsFile = object({ pins_version: oneOf([PINS_VERSION]), servers: dictionary(nonEmptyText, serverPins) });

/** What one server offered when it was reviewed. */
export type ServerPins = v.InferOutput<typeof serverPins>;
export type Pins = Map<string, ServerPins>;

/** The keywords of JSON Schema whose lists have no order. */
const SETS = ["required", "enum", "type", "anyOf", "oneOf", "allOf"];

/** A canonical text for a listing, which ignores the order of object keys and of the items of `enum` or `required`. */
export function canonicalListing(listing: Listed): string {
  return canonicalJson(withSortedSets(listing));
}

export function withSortedSets(listing: Listed): Listed {
  const sorted = (schema: unknown): unknown => sortSets(mapSchemas(schema, sortDefault));
  return { ...listing, inputSchema: sorted(listing.inputSchema), outputSchema: sorted(listing.outputSchema) };
}

/** A default such as `status,labels` may be a Python set, which each process joins in another order. */
function sortDefault(schema: Record<string, unknown>): void {
  if (typeof schema.default !== "string") return;
  const names = schema.default.split(/, ?/);
  if (names.every((name) => /^[a-z_]\w*$/i.test(name))) schema.default = names.sort().join(",");
}

/** A copy of a schema with each of its sets sorted. Inner sets come first. */
function sortSets(schema: unknown): unknown {
  const reordered = (value: unknown): unknown => Array.isArray(value) ? sortedSet(value) : value;
  return mapSchemas(schema, (part) => {
    for (const keyword of SETS) if (keyword in part) part[keyword] = reordered(part[keyword]);
    for (const keyword of ["dependentRequired", "dependencies"]) {
      const lists = part[keyword];
      if (!isObject(lists)) continue;
      part[keyword] = Object.fromEntries(Object.entries(lists).map(([key, list]) => [key, reordered(list)]));
    }
  });
}

function sortedSet(set: unknown[]): unknown[] {
  return set.map((item) => [canonicalJson(item), item] as const).sort(([a], [b]) => a < b ? -1 : 1).map(([, item]) =>
    item
  );
}

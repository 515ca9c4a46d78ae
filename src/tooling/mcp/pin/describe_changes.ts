import { entryFor, type Server } from "../../../core/authority/manifest/servers.ts";
import {
  canonicalListing,
  type Listed,
  type ServerPins,
  withSortedSets,
} from "../../../core/authority/servers/pins.ts";
import { canonicalJson } from "../../../core/json/canonical_digest.ts";
import { isSame } from "../../../core/json/is_same.ts";
import { reviewableJson } from "../../../core/json/reviewable_json.ts";
import { type Json, objectOf } from "../../../platform/mcp/protocol.ts";

const CONTEXT_LENGTH = 80;

/** Describes how a server's pins have changed, for a reviewer. It quotes the server, so escape it before printing. */
export function describeChanges(server: Server, before: ServerPins | undefined, after: ServerPins): string[] {
  const standing = (name: string): string => {
    const entry = entryFor(server, name);
    if (!entry) return " (hidden)";
    return entry.approval_policy ?? server.approval_policy ? " (offered, with an approval)" : " (offered)";
  };
  const ofServer = before
    ? differences("its", { instructions: before.instructions, capabilities: before.capabilities }, {
      instructions: after.instructions,
      capabilities: after.capabilities,
    })
    : [`pinned for the first time${after.instructions ? ", with instructions for the model" : ""}`];
  return [
    ...ofServer,
    ...isSame(before?.installed, after.installed) ? [] : [describeInstall(before, after)],
    ...listChanges("tool", before?.tools ?? [], after.tools, standing),
    ...listChanges("prompt", before?.prompts ?? [], after.prompts, () => ""),
  ];
}

function describeInstall(before: ServerPins | undefined, { installed }: ServerPins): string {
  if (!installed) return "is no longer installed by Touba";
  const was = before?.installed?.package;
  if (was === installed.package) return `${was} has other dependencies`;
  return `installs ${installed.package}${was ? `, in place of ${was}` : ""}`;
}

function listChanges(noun: string, before: Listed[], after: Listed[], standing: (name: string) => string): string[] {
  const old = new Map(before.map((each) => [each.name, each]));
  const gone = before.filter(({ name }) => !after.some((each) => each.name === name));
  return [
    ...after.flatMap((now) => {
      const was = old.get(now.name);
      if (!was) return `new ${noun} ${now.name}${standing(now.name)}`;
      if (canonicalListing(was) === canonicalListing(now)) return [];
      return details(was, now).map((detail) => `changed ${noun} ${now.name}: ${detail}`);
    }),
    ...gone.map(({ name }) => `gone ${noun} ${name}`),
  ];
}

function details(before: Listed, after: Listed): string[] {
  const [old, now] = [partsOf(before), partsOf(after)];
  const found = [
    ...differences("its", old.rest, now.rest),
    ...differences("the argument", old.properties, now.properties),
    ...differences("its input schema's", old.input, now.input),
  ];
  return found.length > 0 ? found : ["its input schema is written another way"];
}

function partsOf(listing: Listed): Record<"rest" | "properties" | "input", Json> {
  const { inputSchema, ...rest } = withSortedSets(listing);
  const { properties, ...input } = objectOf(inputSchema);
  return { rest, properties: objectOf(properties), input };
}

function differences(owner: string, before: Json, after: Json): string[] {
  const [old, now] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  return [...new Set([...now.keys(), ...old.keys()])].flatMap((key) => {
    const [was, is] = [old.get(key), now.get(key)];
    if (canonicalJson(was) === canonicalJson(is)) return [];
    if (was === undefined) return `${owner} ${key} is new: ${reviewableJson(is)}`;
    if (is === undefined) return `${owner} ${key} is gone`;
    const [from, to] = changedParts(reviewableJson(was), reviewableJson(is));
    return `${owner} ${key} was ${from}, and is now ${to}`;
  });
}

/**
 * Trims the start and the end that two texts share, so that one new sentence cannot hide in a page of unchanged text.
 */
function changedParts(before: string, after: string): string[] {
  const shortest = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shortest && before[head] === after[head]) head++;
  while (head + tail < shortest && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const [start, cut] = [Math.max(0, head - CONTEXT_LENGTH), Math.max(0, tail - CONTEXT_LENGTH)];
  const [opening, closing] = [start > 0 ? "…" : "", cut > 0 ? "…" : ""];
  return [before, after].map((text) => opening + text.slice(start, text.length - cut) + closing);
}

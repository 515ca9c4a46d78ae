import { isSame } from "../../json/is_same.ts";
import { entryFor } from "../manifest/servers.ts";
import type { PinnedManifest } from "../servers/bind_servers.ts";
import { canonicalListing, type Listed } from "../servers/pins.ts";
import { FEATURE_TOOLS } from "../servers/server_refs.ts";
import { anyChange, type Change, change, entries, type Rule, under } from "./rules.ts";

/** Compares the pins of the tools and prompts that the later manifest offers. A new or changed one is wider. */
export function diffPins(before: PinnedManifest, after: PinnedManifest): Change[] {
  return [...after.value.servers].flatMap(([name, server]) => {
    const [old, now] = [before.pins?.get(name), after.pins?.get(name)];
    const offered = (tools: Listed[] = []): Listed[] => tools.filter((tool) => entryFor(server, tool.name));
    const isNewlyPinned = (feature: "resources" | "prompts"): boolean =>
      Boolean(entryFor(server, FEATURE_TOOLS[feature]) && now?.capabilities[feature] && !old?.capabilities[feature]);
    const changes = [
      ...under("tools", listings(offered(old?.tools), offered(now?.tools))),
      ...entryFor(server, FEATURE_TOOLS.prompts) ? under("prompts", listings(old?.prompts, now?.prompts)) : [],
      ...(["resources", "prompts"] as const).filter(isNewlyPinned).flatMap((it) => change("wider", `now has ${it}`)),
      ...now ? anyChange("the instructions", "wider")(old?.instructions, now.instructions) : [],
      ...now?.installed && !isSame(old?.installed, now.installed) ? change("wider", "installs other packages") : [],
    ];
    return under("servers", under(name, changes));
  });
}

const listings: Rule<Listed[] | undefined> = (...sides) => {
  const [before, after] = sides.map((side) => new Map(side?.map((each) => [each.name, canonicalListing(each)])));
  return entries<string>(() => (old, now) => {
    if (old === now) return [];
    if (now === undefined) return change("narrower", "is no longer pinned");
    return change("wider", old === undefined ? "is newly pinned" : "has a changed pin");
  })(before, after);
};

import { nearest } from "../../errors/nearest.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import type { Manifest } from "../manifest/manifest.ts";
import type { Server } from "../manifest/servers.ts";

/** The manifest's servers of these names, or all of them. */
export function serversNamed({ value: { servers }, placeOf }: Manifest, names: string[] = []): [string, Server][] {
  const unknown = names.find((name) => !servers.has(name));
  if (unknown === undefined) return [...servers].filter(([name]) => names.length === 0 || names.includes(name));
  const near = nearest(unknown, servers.keys());
  throw new ToubaError("McpServerNotFound", "the manifest has no server of that name", {
    help: near ? `did you mean ${near}?` : `its servers are: ${[...servers.keys()].join(", ") || "none"}`,
    place: placeOf(["servers"], "key"),
  });
}

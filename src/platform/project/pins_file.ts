import { dirname, join } from "node:path";
import { bindServers, type PinnedManifest } from "../../core/authority/servers/bind_servers.ts";
import type { Manifest } from "../../core/authority/manifest/manifest.ts";
import { type Pins, pinsFile } from "../../core/authority/servers/pins.ts";
import { readJson } from "../files/read_json.ts";
import { statIfPresent } from "../files/write_file.ts";

export function pinsPath({ file }: Pick<Manifest, "file">): string {
  return join(dirname(file), "touba.pins.json");
}

/** The pins beside a manifest. With no file, nothing is pinned. */
export function readPins(manifest: Manifest): Pins {
  const path = pinsPath(manifest);
  return statIfPresent(path) ? readJson(path, pinsFile, "InvalidMcpPins").value.servers : new Map();
}

/** The manifest with a binding for each tool that its servers offer. */
export function withPins(manifest: Manifest): PinnedManifest {
  return manifest.value.servers.size === 0 ? manifest : bindServers(manifest, readPins(manifest));
}

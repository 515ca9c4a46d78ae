import { diffPins } from "../../core/authority/diff/diff_pins.ts";
import type { PinnedManifest } from "../../core/authority/servers/bind_servers.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { statIfPresent } from "../../platform/files/write_file.ts";
import { digestOf } from "../../platform/journal/digest_of.ts";
import { compareManifests } from "../../platform/project/compare_manifests.ts";
import { pinsPath } from "../../platform/project/pins_file.ts";
import type { OpenHost } from "../open_host.ts";
import type { Prepare, Proposal } from "./proposal.ts";

/** Reads the manifest and its pins again. Throws if they have a fault, or if a lock in use does not cover them. */
export async function proposeManifest(host: OpenHost, prepare: Prepare<OpenHost>): Promise<Proposal> {
  const pins = pinsPath(host.bound!.manifest);
  const hadPins = statIfPresent(pins);
  const { next, text, textInForce, adopt } = await host.reread();
  const [before, after]: PinnedManifest[] = [host.bound!.manifest, next.bound!.manifest];
  // Some editors delete a file before they write it. Reading that as "nothing is pinned" would withdraw every tool.
  if (before!.pins?.size && after!.pins && !(hadPins && statIfPresent(pins))) {
    throw new ToubaError("InvalidMcpPins", `${pins} is gone`, {
      help: "put it back, or write it with touba mcp pin; to withdraw a tool, hide it in the manifest",
    });
  }
  const commit = prepare(next);
  const ofPins = diffPins(before!, after!);
  const isOnlyEdit = ofPins.every(({ direction }) => direction !== "wider");
  return {
    edit: isOnlyEdit ? { from: digestOf(textInForce), to: digestOf(text) } : undefined,
    digest: digestOf(text, [...after!.pins ?? []]),
    changes: [...compareManifests(before!, after!), ...ofPins],
    apply(): void {
      adopt();
      commit();
    },
  };
}

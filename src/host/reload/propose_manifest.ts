import { diffPins } from "../../core/authority/diff/diff_pins.ts";
import type { PinnedManifest } from "../../core/authority/servers/bind_servers.ts";
import { digestOf } from "../../platform/journal/digest_of.ts";
import { compareManifests } from "../../platform/project/compare_manifests.ts";
import type { OpenHost } from "../open_host.ts";
import type { Prepare, Proposal } from "./proposal.ts";

/** Reads the manifest and its pins again. Throws if they have a fault, or if a lock in use does not cover them. */
export async function proposeManifest(host: OpenHost, prepare: Prepare<OpenHost>): Promise<Proposal> {
  const { next, text, adopt } = await host.reread();
  const [before, after]: PinnedManifest[] = [host.bound!.manifest, next.bound!.manifest];
  const commit = prepare(next);
  return {
    digest: digestOf(text, [...after!.pins ?? []]),
    changes: [...compareManifests(before!, after!), ...diffPins(before!, after!)],
    apply(): void {
      adopt();
      commit();
    },
  };
}

import { bindServers } from "../../../core/authority/servers/bind_servers.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { pinsPath } from "../../../platform/project/pins_file.ts";
import { pinServers, writePins, writeVersions } from "../../../tooling/mcp/pin/pin_servers.ts";
import { warningsOf } from "../../mcp/serve/offered_servers.ts";
import { defineCommand, EXIT_CANCELLED } from "../command.ts";
import { onInterrupt } from "../running/on_interrupt.ts";
import { note, print, report } from "../terminal.ts";
import { readManifest, SERVER_FLAGS } from "./mcp_flags.ts";

export default defineCommand({
  operands: ["[SERVER...]"],
  flags: {
    ...SERVER_FLAGS,
    "check": { help: "Write nothing, and exit 1 if a server differs from its pins" },
    "upgrade": { help: "Move each sandboxed npx or uvx server to its latest version, in the manifest too" },
  },
  example: "touba mcp pin --manifest touba.manifest.json tracker",
  async run([names], flags): Promise<number> {
    const manifest = readManifest(flags);
    if (manifest.value.servers.size === 0) {
      throw new ToubaError("McpServerNotFound", `${manifest.file} has no servers`, { help: 'add one under "servers"' });
    }
    const { secrets: secretsProfile, identity, upgrade } = flags;
    const signal = onInterrupt();
    const pinned = await pinServers({ manifest, names, secretsProfile, identity, upgrade, signal })
      .catch((thrown) => signal.aborted ? undefined : Promise.reject(thrown));
    if (!pinned) return EXIT_CANCELLED;

    let [hasFailed, hasChanged] = [false, false];
    for (const [name, outcome] of pinned.outcomes) {
      if ("error" in outcome) {
        hasFailed = true;
        report(outcome.error.diagnostics);
        continue;
      }
      hasChanged ||= outcome.changes.length > 0;
      for (const change of outcome.changes.length > 0 ? outcome.changes : ["as pinned"]) {
        print(printableLine(`${name}: ${change}`));
      }
      report(warningsOf(manifest, name, pinned.pins.get(name)!));
    }
    if (hasChanged && !flags.check) {
      writePins(manifest, pinned.pins);
      const answered = [...pinned.outcomes].filter(([, outcome]) => "changes" in outcome).map(([name]) => name);
      if (flags.upgrade) writeVersions(manifest, pinned.pins, answered);
      note(printableLine(`Wrote ${pinsPath(manifest)}. Review it: its descriptions are read by the model.`));
    }
    // This throws if a new tool makes two entries ambiguous, which is better found now than when a client starts.
    bindServers(manifest, pinned.pins);
    return hasFailed || (hasChanged && flags.check) ? 1 : 0;
  },
});

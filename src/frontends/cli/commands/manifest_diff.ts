import type { Change } from "../../../core/authority/diff/rules.ts";
import type { Manifest } from "../../../core/authority/manifest/manifest.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { compareManifests } from "../../../platform/project/compare_manifests.ts";
import { loadManifest } from "../../../platform/project/load_manifest.ts";
import { defineCommand } from "../command.ts";
import { note, print, report } from "../terminal.ts";

const LABELS = { wider: "+ wider   ", narrower: "- narrower", neutral: "  neutral " };

export default defineCommand({
  operands: ["OLD", "NEW"],
  flags: {},
  example: "git show main:touba.manifest.json > /tmp/old.json\ntouba manifest diff /tmp/old.json touba.manifest.json",
  run([oldFile, newFile]): number {
    const [before, after] = [tryLoad(oldFile), tryLoad(newFile)];
    if (!before || !after) {
      note("\nThe manifests were not compared.");
      return 1;
    }
    const changes = compareManifests(before, after);
    for (const [subject, own] of Map.groupBy(changes, subjectOf)) {
      const lines = own.map(({ direction, text }) => `  ${LABELS[direction]}  ${printableLine(text)}`);
      print([subject, ...lines, ""].join("\n"));
    }
    const wider = changes.filter(({ direction }) => direction === "wider").length;
    if (wider > 0) print(`Authority widens: ${wider} ${wider === 1 ? "change needs" : "changes need"} review.`);
    else print(changes.length > 0 ? "Authority does not widen." : "Authority does not change.");
    return wider > 0 ? 1 : 0;
  },
});

function tryLoad(file: string): Manifest | undefined {
  try {
    return loadManifest(file).manifest;
  } catch (thrown) {
    if (!(thrown instanceof ToubaError)) throw thrown;
    report(thrown.diagnostics);
    return undefined;
  }
}

/** The tool, server, client, agent or trigger that a change is about, or else the whole run. */
function subjectOf({ path: [top, key, part, tool] }: Change): string {
  if (top === "servers") return printableLine(part === "tools" ? `tool:mcp.${key}/${tool}` : `server ${key}`);
  if (top === "clients") return `client ${key}`;
  return typeof key === "string" && key.includes(":") ? key : "every run";
}

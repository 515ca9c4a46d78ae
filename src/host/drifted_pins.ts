import { moduleOf, nameOf } from "../core/air/refs.ts";
import type { Manifest } from "../core/authority/manifest/manifest.ts";
import { isFromPins } from "../core/authority/servers/server_refs.ts";
import { absolutePath } from "../platform/files/absolute_path.ts";
import { infoOf } from "../platform/files/paths.ts";
import { changesInForce } from "../platform/journal/policy_changes.ts";
import { pinsPath } from "../platform/project/pins_file.ts";
import type { LoggedEvent, RunRecords } from "./run_records.ts";

/**
 * Whether a tool that was refused for drift has been pinned again, and no process is still holding that change back.
 */
export function isPinnedAgain(records: RunRecords, manifest: Manifest, { id, tool = "", time }: LoggedEvent): boolean {
  const { bindings, servers } = manifest.value;
  const binding = bindings.get(tool);
  if (!binding && !servers.has(moduleOf(tool).replace(/^mcp\./, ""))) return false;
  const written = infoOf(binding && !isFromPins(binding) ? manifest.file : pinsPath(manifest))?.mtime;
  const path = absolutePath(manifest.file);
  if (records.heldChanges().some(({ subject }) => subject === path)) return false;
  // A call may also have been refused while the new pin waited for an operator.
  return (written?.getTime() ?? 0) > Date.parse(time) ||
    changesInForce(records.store.database, path, id).some((change) => change.includes(nameOf(tool)));
}

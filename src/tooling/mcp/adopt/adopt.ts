import { resolve } from "node:path";
import type { Pins } from "../../../core/authority/servers/pins.ts";
import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { isSame } from "../../../core/json/is_same.ts";
import { DEFAULT_STATE } from "../../../host/setup.ts";
import { replaceFile } from "../../../platform/files/write_file.ts";
import { findSandbox } from "../../../platform/sandbox/find_sandbox.ts";
import { ownCommand } from "../../../platform/sandbox/own_files.ts";
import { type ConfigFields, readClientConfig, withEntries } from "./client_config.ts";
import { keyFor } from "./clients.ts";
import { changedMeanwhile, type GatewayFolder, MANIFEST_FILE, PROFILE_FILE } from "./gateway_folder.ts";
import { pinMove } from "./pin_move.ts";
import type { Move, Plan } from "./plan_adoption.ts";
import { policyFor, serverText } from "./server_text.ts";
import { keepForUndo } from "./undo.ts";

/** In a longer manifest, several tools are written on each line, so that it stays easy to review. */
const SHORT_MANIFEST_LINES = 100;

/** The default wait for an approval assumes that the client gives up on a call after this long. */
const USUAL_CLIENT_TIMEOUT_MS = 60_000;

/**
 * Pins each server, writes Touba's files, and then rewrites the entries. A move whose server cannot be pinned gets an
 * `error`, and its entry stays as it is.
 */
export async function adopt({ moves }: Plan, folder: GatewayFolder, signal: AbortSignal): Promise<void> {
  const pins: Pins = new Map();
  const byServer = Map.groupBy(moves, ({ server }) => server);
  for (const [server, [move, ...others]] of byServer as Map<string, [Move, ...Move[]]>) {
    try {
      const isPinned = server in folder.servers && folder.pins.has(server);
      if (!isPinned) pins.set(server, await pinMove(folder, move, signal));
      move.policy = policyFor(move, pins.get(server) ?? folder.pins.get(server)!);
    } catch (thrown) {
      signal.throwIfAborted();
      move.error = asToubaError(thrown);
    }
    const { policy, error, sandbox, learnedHosts } = move;
    for (const other of others) Object.assign(other, { policy, error, sandbox, learnedHosts });
  }
  // A server that needs a login is kept, because `touba mcp login` needs it in the manifest.
  const kept = [...byServer.values()].map(([move]) => move!)
    .filter(({ error }) => !error || error.code === "McpLoginRequired");
  if (kept.length === 0) return;
  const added = kept.filter(({ server }) => !(server in folder.servers));
  const textsOf = (isDense: boolean): Map<string, string> =>
    new Map(added.map((move) => [move.server, serverText(move, isDense)]));
  const isLong = folder.manifestWith(textsOf(false)).split("\n").length >= SHORT_MANIFEST_LINES;

  // Each file is read again, because pinning takes a while and a running client may have rewritten it.
  const rewrites = [...Map.groupBy(moves.filter(({ error }) => !error), ({ config }) => config.file)].map(
    ([file, pinned]) => {
      const config = readClientConfig(file);
      if (!pinned.every(({ entry }) => config.entries.some((now) => isSame(now, entry)))) throw changedMeanwhile(file);
      const entries = pinned.map((move) => ({
        path: move.entry.path,
        fields: move.entry.fields,
        adopted: launch(move),
      }));
      return {
        config,
        entries,
        text: withEntries(config, entries.map(({ path, adopted }) => ({ path, fields: adopted }))),
      };
    },
  );
  folder.save(textsOf(isLong), pins, kept.flatMap(({ translation }) => translation.secrets));
  for (const { config, entries, text } of rewrites) {
    await keepForUndo(config, entries, text);
    replaceFile(config.file, text);
  }
}

/** Refuses the whole plan if it confines a server and this machine has no sandbox. */
export function requireSandbox({ moves }: Plan): void {
  const found = moves.some(({ sandbox }) => sandbox) ? findSandbox() : undefined;
  if (found === undefined || "backEnd" in found) return;
  throw new ToubaError("HandlerSandboxUnavailable", `nothing was adopted: servers need a sandbox, and ${found.lack}`, {
    help: `${found.help}; or pass --unconfined, and each server can do all that this user can, as it could before`,
  });
}

/**
 * The entry that starts Touba. Its paths are absolute, since the client chooses the folder and may have another PATH.
 */
function launch({ config: { client }, server, translation: { clientFields, clientTimeoutMs } }: Move): ConfigFields {
  const isHasty = clientTimeoutMs !== undefined && clientTimeoutMs < USUAL_CLIENT_TIMEOUT_MS;
  const words = [
    ...[...ownCommand(), "mcp", "serve", "--manifest", resolve(MANIFEST_FILE), "--server", server],
    ...["--secrets", resolve(PROFILE_FILE), "--state", resolve(DEFAULT_STATE)],
    // The model must be told that a call is waiting before its client gives up on it.
    ...isHasty ? ["--approval-wait-ms", String(Math.floor(clientTimeoutMs * 3 / 4))] : [],
  ];
  const command = keyFor(client, "commandLine") ? { command: words } : { command: words[0], args: words.slice(1) };
  return { ...command, ...clientFields };
}

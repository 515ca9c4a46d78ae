import { resolve } from "node:path";
import type { ServerPins } from "../../../core/authority/servers/pins.ts";
import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { isSame } from "../../../core/json/is_same.ts";
import { DEFAULT_STATE } from "../../../host/setup.ts";
import { replaceFile } from "../../../platform/files/write_file.ts";
import { ownCommand } from "../../../platform/sandbox/own_files.ts";
import { readDotenv } from "../../../platform/secrets/dotenv.ts";
import { openSecrets, type ProfileSecrets } from "../../../platform/secrets/open_secrets.ts";
import { listServer } from "../pin/pin_servers.ts";
import { type ClientConfig, type ClientEntry, readClientConfig, withEntries } from "./client_config.ts";
import { type GatewayFolder, MANIFEST_FILE, PROFILE_FILE } from "./gateway_folder.ts";
import type { Source } from "./handles.ts";
import type { Move } from "./plan_adoption.ts";
import { firstPolicy, serverText } from "./server_text.ts";
import { keepForUndo } from "./undo.ts";

/** Past this, tools share lines, so that the manifest can still be read at one sitting. */
const SHORT_MANIFEST_LINES = 100;

/**
 * Pins each server, writes Touba's files, and then rewrites the entries. A move whose server cannot be pinned gets an
 * `error`, and its entry stays as it is.
 */
export async function adopt(file: string, folder: GatewayFolder, moves: Move[], signal: AbortSignal): Promise<void> {
  for (const move of moves) {
    try {
      if (!folder.pins.has(move.server)) folder.pins.set(move.server, await pin(folder, move, signal));
      move.policy = firstPolicy(move.translation, folder.pins.get(move.server)!);
    } catch (thrown) {
      signal.throwIfAborted();
      move.error = asToubaError(thrown);
    }
  }
  // `touba mcp login` needs the server in the manifest.
  const kept = moves.filter(({ error }) => !error || error.code === "McpLoginRequired");
  if (kept.length === 0) return;
  const textsOf = (isDense: boolean): Map<string, string> =>
    new Map(
      kept.filter(({ server }) => !(server in folder.servers)).map(({ server, translation, policy }) => [
        server,
        serverText(translation, policy, isDense),
      ]),
    );
  const isLong = folder.manifestWith(textsOf(false)).split("\n").length >= SHORT_MANIFEST_LINES;

  // Pinning takes a while, and a client that is open rewrites its file at any time.
  const config = readClientConfig(file);
  const pinned = moves.filter(({ error }) => !error);
  const text = withEntries(config, pinned.map((move) => rewritten(config, move)));
  folder.save(textsOf(isLong), kept.flatMap(({ translation }) => translation.secrets));
  if (pinned.length === 0) return;
  await keepForUndo(config, pinned.map(({ entry }) => entry), text);
  replaceFile(file, text);
}

/** With whole paths, since the client chooses the current folder and may have another PATH. */
function rewritten({ file, entries }: ClientConfig, { entry, server, translation }: Move): ClientEntry {
  if (!entries.some((now) => isSame(now, entry))) {
    throw new ToubaError("InvalidMcpClientConfig", `${file} changed while its servers were being pinned`, {
      help: "run the command again",
    });
  }
  const [command, ...before] = ownCommand();
  const args = [
    ...[...before, "mcp", "serve", "--manifest", resolve(MANIFEST_FILE), "--server", server],
    ...["--secrets", resolve(PROFILE_FILE), "--state", resolve(DEFAULT_STATE)],
  ];
  return { ...entry, fields: { command, args, ...translation.clientFields } };
}

async function pin(folder: GatewayFolder, { server, translation }: Move, signal: AbortSignal): Promise<ServerPins> {
  const manifest = folder.trialManifest(server, translation);
  const values = new Map(translation.secrets.map((handle) => [handle, valueOf(folder.handles.sourceOf(handle))]));
  using _settings = withVariables(translation.settingsNow);
  return await listServer(manifest, server, { secrets: secretsOf(values) }, signal);
}

/** A key that only the client has gets a stand-in, with which most servers still list their tools. */
function valueOf(source: Source): string {
  if (source.source === "touba_store") return source.value;
  const value = source.source === "env" ? Deno.env.get(source.name) : readDotenv(source.path)?.get(source.name);
  return typeof value === "string" && value !== "" ? value : `stand-in-${crypto.randomUUID()}`;
}

function secretsOf(values: Map<string, string>): ProfileSecrets {
  const secrets = openSecrets(undefined);
  for (const [handle, value] of values) secrets.watch(handle, value);
  const current: ProfileSecrets["current"] = () => {
    const { guard, resolve } = secrets.current();
    return { guard, resolve: (handle, now) => values.get(handle) ?? resolve(handle, now) };
  };
  return { ...secrets, current };
}

function withVariables(variables: Record<string, string>): Disposable {
  const before = Object.keys(variables).map((name) => [name, Deno.env.get(name)] as const);
  for (const [name, value] of Object.entries(variables)) Deno.env.set(name, value);
  return {
    [Symbol.dispose](): void {
      for (const [name, value] of before) value === undefined ? Deno.env.delete(name) : Deno.env.set(name, value);
    },
  };
}

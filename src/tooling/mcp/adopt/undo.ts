import * as v from "valibot";
import { dirname } from "node:path";
import { sha256 } from "../../../core/digest.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { isObject } from "../../../core/json/is_object.ts";
import { isSame } from "../../../core/json/is_same.ts";
import { dictionary, object, oneOf } from "../../../core/json/shape.ts";
import { realPath } from "../../../platform/files/paths.ts";
import { readJson } from "../../../platform/files/read_json.ts";
import { prettyJson, replaceFile, statIfPresent } from "../../../platform/files/write_file.ts";
import { objectOf } from "../../../platform/mcp/protocol.ts";
import {
  type ClientConfig,
  type ClientEntry,
  type ConfigFields,
  flagOf,
  goesThroughTouba,
  readClientConfig,
  withEntries,
} from "./client_config.ts";
import { isLaunchKey, type KnownClient } from "./clients.ts";

/** This file holds the original entries with their keys, so it is as private as the store beside it. */
const UNDO_FILE = ".touba/adopted.json";
const UNDO_VERSION = "touba-adopted-v1";

const fields = v.custom<ConfigFields>(isObject, "an object");
const original = object({
  /** The whole file before it was adopted, and the digest of the file after. */
  text: v.string(),
  adopted_digest: v.string(),
  /** Each entry as it was, and as adoption left it. Early records lack the second. */
  entries: v.array(object({ path: v.array(v.string()), fields, adopted: v.optional(fields) })),
});
const undoFile = object({ adopted_version: oneOf([UNDO_VERSION]), configs: dictionary(v.string(), original) });
type Original = v.InferOutput<typeof original>;

export type KeptEntry = Original["entries"][number];

export async function keepForUndo(config: ClientConfig, adopted: KeptEntry[], adoptedText: string): Promise<void> {
  const originals = readOriginals();
  const earlier = originals.get(realPath(config.file));
  const isReplaced = (kept: KeptEntry): boolean =>
    adopted.some(({ path }) => isSame(path, kept.path)) &&
    !restorations(config, earlier!).some((it) => it.kept === kept);
  originals.set(realPath(config.file), {
    text: earlier ? await restoredText(config, earlier) : config.text,
    adopted_digest: await sha256(adoptedText),
    entries: [...earlier?.entries.filter((kept) => !isReplaced(kept)) ?? [], ...adopted],
  });
  writeOriginals(originals);
}

/** The files that were adopted from the current folder. */
export function adoptedFiles(): string[] {
  return [...readOriginals().keys()];
}

/** The manifest's servers that an adopted entry was pointed at. */
export function serversInUse(): string[] {
  return [...readOriginals().values()].flatMap(({ entries }) => entries.map(serverOf));
}

/**
 * Restores the entries that were adopted from the current folder, and returns their names. One that is `missing` from
 * the file stays in the record, since it may only have been moved.
 */
export async function undo(file: string): Promise<{ restored: string[]; missing: string[] }> {
  const config = readClientConfig(file);
  const originals = readOriginals();
  const original = originals.get(realPath(file));
  if (!original) {
    throw new ToubaError("McpAdoptionNotFound", `${file} was not adopted from this folder`, {
      help: "go to the folder of the manifest that its entries name",
    });
  }
  const found = restorations(config, original);
  const text = await restoredText(config, original);
  const isBack = ({ path, fields }: KeptEntry): boolean =>
    config.entries.some((entry) => isSame([entry.path, entry.fields], [path, fields]));
  const missing = original.entries.filter((kept) => !found.some((each) => each.kept === kept) && !isBack(kept));
  replaceFile(file, text);
  if (missing.length === 0) originals.delete(realPath(file));
  else originals.set(realPath(file), { text, adopted_digest: await sha256(text), entries: missing });
  writeOriginals(originals);
  return { restored: found.map(({ entry }) => entry.name), missing: missing.map(({ path }) => path.at(-1)!) };
}

/** The original bytes if nobody has touched the file since. Otherwise their changes are kept. */
async function restoredText(config: ClientConfig, original: Original): Promise<string> {
  if (await sha256(config.text) === original.adopted_digest) return original.text;
  const restored = restorations(config, original)
    .map(({ entry, kept }) => ({ path: entry.path, fields: restoredFields(config.client, kept, entry.fields) }));
  return withEntries(config, restored);
}

/** Pairs each entry that goes through Touba with its original. They are matched by server, so a rename is harmless. */
function restorations(config: ClientConfig, { entries }: Original): { entry: ClientEntry; kept: KeptEntry }[] {
  return config.entries.filter(({ fields }) => goesThroughTouba(fields)).flatMap((entry) => {
    const isFromHere = realPath(dirname(flagOf(entry.fields, "--manifest") ?? "")) === Deno.cwd();
    const same = entries.filter((kept) => serverOf(kept) === flagOf(entry.fields, "--server"));
    const isAtPath = ({ path }: KeptEntry): boolean => isSame(path, entry.path);
    const kept = same.find(isAtPath) ?? (isFromHere ? same[0] : undefined) ?? entries.find(isAtPath);
    return kept ? [{ entry, kept }] : [];
  });
}

function serverOf({ path, adopted }: KeptEntry): string {
  return flagOf(adopted ?? {}, "--server") ?? path.at(-1)!;
}

/** Restores the keys that launch the server. The other keys stay as they are now, as does any variable set since. */
function restoredFields(client: KnownClient, { fields, adopted }: KeptEntry, now: ConfigFields): ConfigFields {
  const restored = Object.fromEntries([
    ...Object.entries(now).filter(([key]) => !isLaunchKey(client, key)),
    ...Object.entries(fields).filter(([key]) => isLaunchKey(client, key)),
  ]);
  // A remote server's entry has no variables, and a client may refuse one that does.
  if (adopted === undefined || !("command" in fields)) return restored;
  for (const [key, value] of Object.entries(now)) {
    if (!isLaunchKey(client, key) || ["command", "args"].includes(key) || isSame(value, adopted[key])) continue;
    restored[key] = withChanges(fields[key], adopted[key], value);
  }
  return restored;
}

/** `original`, with what was set or added between `before` and `after`. */
function withChanges(original: unknown, before: unknown, after: unknown): unknown {
  if (Array.isArray(after)) {
    return [...[original ?? []].flat(), ...after.filter((item) => ![before].flat().includes(item))];
  }
  if (!isObject(after)) return after;
  const changed = Object.entries(after).filter(([name, value]) => !isSame(value, objectOf(before)[name]));
  return { ...objectOf(original), ...Object.fromEntries(changed) };
}

function readOriginals(): Map<string, Original> {
  return statIfPresent(UNDO_FILE) ? readJson(UNDO_FILE, undoFile, "McpAdoptionNotFound").value.configs : new Map();
}

function writeOriginals(originals: Map<string, Original>): void {
  if (originals.size === 0) return Deno.removeSync(UNDO_FILE);
  const content = { adopted_version: UNDO_VERSION, configs: Object.fromEntries(originals) };
  replaceFile(UNDO_FILE, prettyJson(content), { mode: 0o600 });
}

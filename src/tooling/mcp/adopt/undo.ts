import * as v from "valibot";
import { sha256 } from "../../../core/digest.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { isObject } from "../../../core/json/is_object.ts";
import { isSame } from "../../../core/json/is_same.ts";
import { dictionary, object, oneOf } from "../../../core/json/shape.ts";
import { realPath } from "../../../platform/files/paths.ts";
import { readJson } from "../../../platform/files/read_json.ts";
import { prettyJson, replaceFile, statIfPresent } from "../../../platform/files/write_file.ts";
import {
  type ClientConfig,
  type ClientEntry,
  type Fields,
  goesThroughTouba,
  readClientConfig,
  withEntries,
} from "./client_config.ts";

/** It holds the entries' keys, so it is as private as the store beside it. */
const UNDO_FILE = ".touba/adopted.json";
const UNDO_VERSION = "touba-adopted-v1";

const original = object({
  /** The whole file before it was adopted, and the digest of the file after. */
  text: v.string(),
  adopted_digest: v.string(),
  entries: v.array(object({ path: v.array(v.string()), fields: v.custom<Fields>(isObject, "an object") })),
});
const undoFile = object({ adopted_version: oneOf([UNDO_VERSION]), configs: dictionary(v.string(), original) });
type Original = v.InferOutput<typeof original>;

export async function keepForUndo(config: ClientConfig, adopted: ClientEntry[], adoptedText: string): Promise<void> {
  const originals = readOriginals();
  const earlier = originals.get(realPath(config.file));
  const others = earlier?.entries.filter(({ path }) => !adopted.some((entry) => isSame(entry.path, path))) ?? [];
  originals.set(realPath(config.file), {
    text: earlier ? await restoredText(config, earlier) : config.text,
    adopted_digest: await sha256(adoptedText),
    entries: [...others, ...adopted.map(({ path, fields }) => ({ path, fields }))],
  });
  writeOriginals(originals);
}

/** Puts back the entries that were adopted from the current folder, and gives their names. */
export async function undo(file: string): Promise<string[]> {
  const config = readClientConfig(file);
  const originals = readOriginals();
  const kept = originals.get(realPath(file));
  if (!kept) {
    throw new ToubaError("McpAdoptionNotFound", `${file} was not adopted from this folder`, {
      help: "go to the folder of the manifest that its entries name",
    });
  }
  replaceFile(file, await restoredText(config, kept));
  originals.delete(realPath(file));
  writeOriginals(originals);
  return stillAdopted(config, kept).map(({ path }) => path.at(-1)!);
}

/** Byte for byte if nobody has touched the file since. Otherwise what they changed stays. */
async function restoredText(config: ClientConfig, kept: Original): Promise<string> {
  return await sha256(config.text) === kept.adopted_digest
    ? kept.text
    : withEntries(config, stillAdopted(config, kept));
}

function stillAdopted(config: ClientConfig, { entries }: Original): Original["entries"] {
  return entries.filter(({ path }) =>
    config.entries.some((entry) => isSame(entry.path, path) && goesThroughTouba(entry))
  );
}

function readOriginals(): Map<string, Original> {
  return statIfPresent(UNDO_FILE) ? readJson(UNDO_FILE, undoFile, "McpAdoptionNotFound").value.configs : new Map();
}

function writeOriginals(originals: Map<string, Original>): void {
  if (originals.size === 0) return Deno.removeSync(UNDO_FILE);
  const content = { adopted_version: UNDO_VERSION, configs: Object.fromEntries(originals) };
  replaceFile(UNDO_FILE, prettyJson(content), { mode: 0o600 });
}

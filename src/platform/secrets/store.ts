import { resolve } from "node:path";
import * as v from "valibot";
import { handle } from "../../core/authority/manifest/binding.ts";
import { prettyJson } from "../files/write_file.ts";
import { parseJsonc } from "../../core/json/jsonc.ts";
import { checkShape, dictionary, object, oneOf } from "../../core/json/shape.ts";
import { readSecretsText } from "./read_secrets_text.ts";

const STORE_VERSION = "touba-secret-store-local-v1";

export const DEFAULT_STORE_PATH = ".touba/secrets.local.json";
export const EMPTY_STORE: string = formatStore(new Map());

const STORE = object({ store_version: oneOf([STORE_VERSION]), secrets: dictionary(handle, v.string()) });

/** The values of a store by name, or `undefined` if the file does not exist. */
export function readStore(file: string): Map<string, string> | undefined {
  const code = "InvalidSecretsFile";
  const text = readSecretsText(file);
  return text === undefined
    ? undefined
    : checkShape(parseJsonc(text, { file, code, isSecret: true }), STORE, code).value.secrets;
}

export function formatStore(secrets: ReadonlyMap<string, string>): string {
  const sorted = [...secrets].sort(([a], [b]) => a < b ? -1 : 1);
  return prettyJson({ store_version: STORE_VERSION, secrets: Object.fromEntries(sorted) });
}

/** The command that puts `name` in the store at `file`. */
export function setCommand(name: string, file: string): string {
  if (resolve(file) === resolve(DEFAULT_STORE_PATH)) return `touba secret set ${name}`;
  return `touba secret set ${name} --store ${/^[\w./-]+$/.test(file) ? file : `'${file.replaceAll("'", "'\\''")}'`}`;
}

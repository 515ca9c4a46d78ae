import * as v from "valibot";
import { handle } from "../../core/authority/manifest/binding.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { filePath } from "../../core/json/file_path.ts";
import { isObject } from "../../core/json/is_object.ts";
import { type JsonDocument, parseJsonc } from "../../core/json/jsonc.ts";
import { checkShape, dictionary, either, object, oneOf, schemaKey, wholeNumber } from "../../core/json/shape.ts";
import { fileError } from "../files/file_error.ts";
import { readSecretsText } from "./read_secrets_text.ts";
import { DEFAULT_STORE_PATH } from "./store.ts";

export const SECRETS_VERSION = "touba-secrets-v1";

/** A date and time with no offset is another instant on each machine, so it is refused rather than guessed. */
const INSTANT = 'a real ISO 8601 date with a time and a time zone, such as "2030-06-30T23:59:59Z"';
const expiry = v.pipe(v.string(INSTANT), v.transform(parseInstant), v.number(INSTANT));

const lifecycle = {
  status: v.optional(oneOf(["active", "revoked"]), "active"),
  expires_at: v.optional(expiry),
  /** Whether the secret scan looks for the value. A password such as `postgres` would get innocent results refused. */
  watch: v.optional(oneOf(["always", "if_distinctive", "never"])),
  /** Each identity has a value of its own. */
  per_identity: v.optional(v.boolean()),
};
const variable = v.pipe(v.string(), v.regex(/^[^\s=\0]+$/, 'the name of a variable, such as "API_KEY"'));
const path = v.pipe(
  filePath,
  v.regex(/^(?!~[\\/])/, "a whole path or one from the profile, since ~ is not expanded"),
);

const COMMAND = 'a list of a program and its arguments, such as ["pass", "show", "github"], since no shell reads it';

const SOURCES = {
  touba_store: object({
    source: oneOf(["touba_store"]),
    path,
    name: handle,
    ...lifecycle,
  }),
  env: object({
    source: oneOf(["env"]),
    name: variable,
    /** While the variable is not set, the value is empty and the call goes on. */
    optional: v.optional(v.boolean()),
    ...lifecycle,
  }),
  dotenv: object({ source: oneOf(["dotenv"]), path, name: variable, ...lifecycle }),
  command: object({
    source: oneOf(["command"]),
    command: v.pipe(v.array(v.string(), COMMAND), v.minLength(1, COMMAND)),
    timeout_ms: v.optional(wholeNumber(1, 600_000), 30_000),
    ttl_ms: v.optional(wholeNumber(1000), 300_000),
    ...lifecycle,
  }),
};

type Source = keyof typeof SOURCES;
const SOURCE_NAMES = Object.keys(SOURCES) as Source[];

/** Where one handle's value is, and whether it may be used. `expires_at` is in milliseconds since 1970. */
export type ProfileEntry = v.InferOutput<(typeof SOURCES)[Source]>;

export type Profile = JsonDocument<{ secrets_version: string; secrets: Map<string, ProfileEntry> }>;

/**
 * The schema for an entry with an unknown source. It always fails, but with a precise error for a mistyped key or word.
 */
const unknownSource = object({
  source: oneOf(SOURCE_NAMES),
  path: v.optional(v.string()),
  name: v.optional(v.string()),
  command: v.optional(v.unknown()),
  optional: v.optional(v.boolean()),
  ...lifecycle,
});

const ownKeyOnly = object({ ...lifecycle, per_identity: v.literal(true) });

const entry = either([...Object.values(SOURCES), ownKeyOnly], (input) => {
  if (isObject(input) && input.source === undefined && input.per_identity === true) return ownKeyOnly;
  const source = SOURCE_NAMES.find((name) => isObject(input) && input.source === name);
  return source ? SOURCES[source] : unknownSource as never;
});

export const secretsProfileSchema = object({
  ...schemaKey,
  secrets_version: oneOf([SECRETS_VERSION]),
  secrets: dictionary(handle, entry),
});

/** Reads a secrets profile, and none of the sources that it names. */
export function readProfile(file: string): Profile {
  const code = "InvalidSecretsFile";
  const text = readSecretsText(file);
  if (text === undefined) throw fileError(new Deno.errors.NotFound(), "read", file);
  refuseValues(file, text);
  const document = checkShape(parseJsonc(text, { file, code, isSecret: true }), secretsProfileSchema, code);
  const secrets = new Map([...document.value.secrets].map(([name, given]) => [name, withSource(name, given)]));
  return { ...document, value: { ...document.value, secrets } };
}

/** Only a store can hold people's own keys, so an entry that names no store uses the one beside the profile. */
function withSource(name: string, given: v.InferOutput<typeof entry>): ProfileEntry {
  if ("source" in given && (given.source === "touba_store" || !given.per_identity)) return given;
  const { status, expires_at, watch } = given;
  return { source: "touba_store", path: DEFAULT_STORE_PATH, name, per_identity: true, status, expires_at, watch };
}

/** `--secrets .env` is a natural slip, and "not valid JSON" would not tell what to do about it. */
function refuseValues(file: string, text: string): void {
  const isDotenv = /^\s*(#|(export )?\w+ *=)/.test(text) || (text.trim() === "" && file.endsWith(".env"));
  if (!isDotenv && !/^\s*\{\s*"store_version"/.test(text)) return;
  const [what, source] = isDotenv ? ["a dotenv file", "dotenv"] : ["a store", "touba_store"];
  const example = { secrets_version: SECRETS_VERSION, secrets: { API_KEY: { source, path: file, name: "API_KEY" } } };
  throw new ToubaError("InvalidSecretsFile", `${file} looks like ${what}, and not like a secrets profile`, {
    help: `a profile is JSON that says where each value is: ${JSON.stringify(example)}`,
    place: { file, line: 1, column: 1 },
  });
}

function parseInstant(text: string): number | undefined {
  try {
    return Temporal.Instant.from(text.trim()).epochMilliseconds;
  } catch {
    return undefined;
  }
}

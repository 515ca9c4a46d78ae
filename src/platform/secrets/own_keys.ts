/** Each identity's own keys and logins. They are entries of a store, encrypted under the operator's key. */

import { Buffer } from "node:buffer";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { isObject } from "../../core/json/is_object.ts";
import { parseJson } from "../../core/json/parse_json.ts";
import { nodeCrypto } from "../files/slow_builtins.ts";

export const STORE_KEY_VARIABLE = "TOUBA_STORE_KEY";
const MIN_STORE_KEY_LENGTH = 32;
const SEALED_VERSION = "touba-sealed-secret-v1";
const CIPHER = "aes-256-gcm";
const TAG_BYTES = 16;

/** The identity and the name of a sealed value. Both are authenticated, so a copied entry cannot be decrypted. */
export interface KeyOwner {
  name: string;
  identity: string;
}

/** The store's name for an identity's own value. */
export function ownEntryName({ name, identity }: KeyOwner): string {
  return `${name}_FOR_${nodeCrypto().createHash("sha256").update(identity).digest("hex").slice(0, 32).toUpperCase()}`;
}

export function seal({ name, identity }: KeyOwner, value: string): string {
  const iv = nodeCrypto().randomBytes(12);
  const cipher = nodeCrypto().createCipheriv(CIPHER, storeKey(), iv).setAAD(
    Buffer.from(JSON.stringify([name, identity])),
  );
  const data = Buffer.concat([cipher.update(value, "utf8"), cipher.final(), cipher.getAuthTag()]).toString("base64");
  return JSON.stringify({ sealed_version: SEALED_VERSION, name, identity, iv: iv.toString("base64"), data });
}

export function unseal({ name, identity }: KeyOwner, sealed: string): string {
  const key = storeKey();
  try {
    const { iv, data } = JSON.parse(sealed);
    const bytes = Buffer.from(data, "base64");
    const decipher = nodeCrypto().createDecipheriv(CIPHER, key, Buffer.from(iv, "base64"), { authTagLength: TAG_BYTES })
      .setAAD(Buffer.from(JSON.stringify([name, identity]))).setAuthTag(bytes.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(bytes.subarray(0, -TAG_BYTES)), decipher.final()]).toString();
  } catch {
    throw new ToubaError("SecretNotResolved", `${name} of ${identity} does not open with ${STORE_KEY_VARIABLE}`, {
      help: "set that variable to the key that it was stored under, or store the value again",
    });
  }
}

/** Whose an entry of a store is, if it is sealed. */
export function holderOf(stored: string): KeyOwner | undefined {
  const entry = stored.includes(SEALED_VERSION) ? parseJson(stored) : undefined;
  return isObject(entry) ? { name: String(entry.name), identity: String(entry.identity) } : undefined;
}

/**
 * The error for a caller who lacks a key or a login. The message says where to go, since a model never sees the help.
 */
export function ownKeyMissing(
  what: string,
  identity: string | undefined,
  page: string | undefined,
  command: string,
): ToubaError {
  if (!identity) {
    return new ToubaError("OwnKeyMissing", `each person has their own ${what}, and this caller has no name`, {
      help: "sign in as a named identity, or give the command --as NAME or --identity NAME",
    });
  }
  const message = `${identity} has no ${what} yet${page ? `: add it at ${page}, and call again` : ""}`;
  return new ToubaError("OwnKeyMissing", message, { help: `an operator can run: ${command} --identity NAME` });
}

function storeKey(): Buffer {
  const given = Deno.env.get(STORE_KEY_VARIABLE)?.trim() ?? "";
  if (given.length >= MIN_STORE_KEY_LENGTH) {
    return Buffer.from(nodeCrypto().hkdfSync("sha256", given, "", SEALED_VERSION, 32));
  }
  const message =
    `people's own keys are encrypted, and ${STORE_KEY_VARIABLE} holds no key of ${MIN_STORE_KEY_LENGTH} characters`;
  throw new ToubaError("SecretNotResolved", message, {
    help: "set it to the output of openssl rand -hex 32, and keep a copy",
  });
}

import { nameOf, placeOf } from "../../../core/air/refs.ts";
import { isWellWatched, WELL_WATCHED_BYTES } from "../../../core/authority/leaks/leak_guard.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import type { Host } from "../../../core/runtime/ports/host.ts";
import { usableValue } from "../../../host/identities.ts";
import { type Credential, invalidCredential, isWithdrawn } from "../credentials.ts";
import type { EnabledTrigger } from "./enabled_triggers.ts";
import type { WebhookScheme } from "./webhook_schemes.ts";

/** The current values of the triggers' own keys. A revoked or expired key stops only its own trigger. */
export function webhookKeys({ secrets }: Host, triggers: EnabledTrigger[]): Credential[] {
  return triggers.flatMap(({ signature }) => {
    const value = signature && usableValue(secrets.current(), signature.secret);
    return signature && value ? { name: signature.secret, value } : [];
  });
}

/**
 * Returns a function that resolves a trigger's key at each delivery, so that a rotation or a revocation applies at
 * once. A trigger with no handle uses the server's shared key. Throws now if the key is missing or malformed.
 */
export function keyOfTrigger(
  host: Host,
  trigger: EnabledTrigger,
  scheme: WebhookScheme,
  sharedKey: string | undefined,
): () => string | Uint8Array {
  const invalid = (message: string, help: string): ToubaError => invalidCredential(message, help).at(placeOf(trigger));
  const handle = trigger.signature?.secret;
  if (handle === undefined) {
    if (sharedKey !== undefined) return () => sharedKey;
    throw invalid(
      `${nameOf(trigger.ref)} is a webhook, and there is no key to check it`,
      "give it a signature in the manifest, or name the variable that holds the key with --webhook-secret-env",
    );
  }

  const resolve = (): string | Uint8Array => {
    const value = host.secrets.current().resolve(handle, Date.now()).trim();
    const key = scheme.keyBytes ? scheme.keyBytes(value) : value;
    if (key === undefined) throw invalid(`${handle} is not whsec_ and then base64`, "set it as the sender shows it");
    if (isWellWatched(value) && key.length >= WELL_WATCHED_BYTES) return key;
    throw invalid(`${handle} holds fewer than ${WELL_WATCHED_BYTES} bytes`, "give the sender and Touba a longer key");
  };
  try {
    resolve();
  } catch (thrown) {
    if (!isWithdrawn(thrown)) throw thrown;
  }
  return () => {
    try {
      return resolve();
    } catch (thrown) {
      if (!(thrown instanceof ToubaError)) throw thrown;
      // The sender is not authenticated yet, so it is told nothing about the key.
      throw new ToubaError("WebhookSignatureInvalid", "the trigger has no usable key to check the signature with", {
        help: "its operator can see why with touba secret check",
      });
    }
  };
}

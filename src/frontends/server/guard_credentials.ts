import type { Manifest } from "../../core/authority/manifest/manifest.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import type { JsonPath } from "../../core/json/path.ts";
import type { SecretsView } from "../../core/runtime/ports/secrets.ts";
import { usableValue } from "../../host/identities.ts";
import type { OpenHost } from "../../host/open_host.ts";
import type { Credential } from "./credentials.ts";

/**
 * Makes the server's credentials secrets of every run. A handler that held one could approve its own calls, so a
 * manifest that would pass one on is refused, and the leak guard watches for them beside the profile's values.
 */
export function guardCredentials({ bound, secrets }: OpenHost, credentials: Credential[]): void {
  if (bound) refuseExposure(bound.manifest, secrets.current(), credentials);
  for (const { name, value } of credentials) secrets.watch(name, value);
}

/** Compares values, not names, since another variable or handle may hold the same credential. */
function refuseExposure(manifest: Manifest, view: SecretsView, credentials: Credential[]): void {
  function check(path: JsonPath, names: string[], valueOf: (name: string) => string | undefined): void {
    names.forEach((name, index) => {
      const value = valueOf(name);
      if (!credentials.some((each) => value?.includes(each.value))) return;
      throw new ToubaError("ServerCredentialExposed", `the manifest passes on ${name}, which opens this server`, {
        help: "take it out of the manifest, or give the server a credential of its own",
        place: manifest.placeOf([...path, index]),
      });
    });
  }
  const resolve = (handle: string): string | undefined => usableValue(view, handle);
  check(["provider_secrets"], manifest.value.provider_secrets, resolve);
  for (const [ref, { secrets, handler }] of manifest.value.bindings) {
    check(["bindings", ref, "secrets"], secrets, resolve);
    check(["bindings", ref, "handler", "env"], handler.env, (name) => Deno.env.get(name));
  }
}

import * as v from "valibot";
import { SECRET_HANDLE } from "../core/air/refs.ts";
import { handle } from "../core/authority/manifest/binding.ts";
import { isSecureUrl } from "../core/authority/manifest/servers.ts";
import { dictionary, nonEmptyText, object, oneOf } from "../core/json/shape.ts";
import { type Right, RIGHTS } from "./rights.ts";

const GRANTED = {
  roles: v.optional(v.array(nonEmptyText), () => []),
  may: v.optional(v.array(oneOf(RIGHTS)), (): Right[] => ["start", "read"]),
};

const oidc = object({
  issuer: v.pipe(
    v.string(),
    v.check((text) => URL.canParse(text) && isSecureUrl(new URL(text)), "an https URL, or an http one to loopback"),
  ),
  audience: nonEmptyText,
  groups: dictionary(nonEmptyText, object(GRANTED)),
  name_claim: v.optional(nonEmptyText, "email"),
  groups_claim: v.optional(nonEmptyText, "groups"),
  /** People who are kept out at once, though the provider's tokens for them have yet to expire. */
  removed: v.optional(v.array(v.pipe(nonEmptyText, v.trim(), v.toLowerCase())), () => []),
  /** What clients and the console ask the provider for. */
  scopes: v.optional(v.array(v.pipe(v.string(), v.regex(/^[!#-[\]-~]+$/, "one scope"))), () => ["openid", "email"]),
  client_id: v.optional(nonEmptyText),
  client_secret: v.optional(handle),
});

export type Oidc = v.InferOutput<typeof oidc>;

export const identitiesSchema = object({
  $schema: v.optional(v.string()),
  identities_version: oneOf(["touba-identities-v1"]),
  identities: v.optional(
    dictionary(
      v.pipe(v.string(), v.regex(SECRET_HANDLE, 'a handle such as "FINANCE_TOKEN", never the token itself')),
      object({ name: nonEmptyText, ...GRANTED }),
    ),
    {},
  ),
  oidc: v.optional(oidc),
});

import * as v from "valibot";
import { SECRET_HANDLE } from "../core/air/refs.ts";
import { dictionary, nonEmptyText, object, oneOf } from "../core/json/shape.ts";
import { type Right, RIGHTS } from "./rights.ts";

export const identitiesSchema = object({
  $schema: v.optional(v.string()),
  identities_version: oneOf(["touba-identities-v1"]),
  identities: dictionary(
    v.pipe(v.string(), v.regex(SECRET_HANDLE, 'a handle such as "FINANCE_TOKEN", never the token itself')),
    object({
      name: nonEmptyText,
      roles: v.optional(v.array(nonEmptyText), () => []),
      may: v.optional(v.array(oneOf(RIGHTS)), (): Right[] => ["start", "read"]),
    }),
  ),
});

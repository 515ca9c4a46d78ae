import { manifestSchema } from "../../core/authority/manifest/manifest.ts";
import { identitiesSchema } from "../../host/identities_file.ts";
import { planSchema } from "../../platform/project/plan_file.ts";
import { projectSchema } from "../../platform/project/project_file.ts";
import { secretsProfileSchema } from "../../platform/secrets/profile.ts";
import { jsonSchemaOf } from "../../tooling/scaffold/json_schema.ts";

/** The JSON Schema of each file that people edit, by name. */
export function fileSchemas(): Record<string, object> {
  return {
    "manifest": jsonSchemaOf(manifestSchema, "Touba manifest"),
    "project": jsonSchemaOf(projectSchema, "Touba project"),
    "secrets": jsonSchemaOf(secretsProfileSchema, "Touba secrets profile"),
    "identities": jsonSchemaOf(identitiesSchema, "Touba identities"),
    "run-plan": jsonSchemaOf(planSchema, "Touba run plan"),
  };
}

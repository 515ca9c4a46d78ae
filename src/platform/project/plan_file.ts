import * as v from "valibot";
import { filePath } from "../../core/json/file_path.ts";
import { nonEmptyText, object, oneOf, schemaKey } from "../../core/json/shape.ts";
import { readJson } from "../files/read_json.ts";
import { profileName } from "./project_file.ts";

export const PLAN_VERSION = "touba-run-plan-v1";

const path = v.nullish(filePath, null);

export const planSchema = object({
  ...schemaKey,
  run_plan_schema_version: oneOf([PLAN_VERSION]),
  profile: profileName,
  entry_ref: v.nullable(nonEmptyText),
  air: filePath,
  manifest: path,
  secrets_profile: path,
  supply_chain_lock: path,
  require_supply_chain_lock: v.optional(v.boolean()),
  hardened: v.optional(v.boolean(), false),
  agent_decision_provider: path,
  project_root: v.optional(filePath, "."),
  protected_files: v.optional(v.array(filePath), () => []),
});

/** The files of one way to run a program, relative to the plan. It holds no input and no value. */
export type PlanFile = v.InferOutput<typeof planSchema>;

export function readPlanFile(file: string): PlanFile {
  return readJson(file, planSchema, "InvalidRunPlan").value;
}

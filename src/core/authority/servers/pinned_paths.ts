import { nameOf } from "../../air/refs.ts";
import { nearest } from "../../errors/nearest.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { isObject } from "../../json/is_object.ts";
import { formatPath } from "../../json/path.ts";
import { type Manifest, placeInBinding } from "../manifest/manifest.ts";
import { conditionsOf, namedPathsOf } from "../rules/constraints.ts";
import { stepsOf } from "../rules/payload_paths.ts";
import { isFeaturePath } from "./feature_rules.ts";
import { isFeatureTool, type ServerTool } from "./server_refs.ts";

const FEATURE_ARGUMENTS = { properties: { method: true, params: true } };

/** Where a schema has one of these, it may allow keys that it does not list. */
const OPEN_ENDED = ["$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties", "additionalProperties"];

/**
 * Refuses a tool whose binding has a path that its pinned schema lacks. An absent argument breaks no rule, so a
 * misspelt path would guard nothing. A rule that a pattern or a server gives to many tools need only fit one of them.
 */
export function checkPinnedPaths(manifest: Manifest, tool: ServerTool, siblings: ServerTool[]): void {
  const binding = manifest.value.bindings.get(tool.ref)!;
  for (const [where, rules] of [...conditionsOf(binding), ...namedPathsOf(binding)]) {
    const schemaOf = ({ pinned }: ServerTool): unknown =>
      where[1] === "output"
        ? isFeatureTool(pinned.name) ||
          { properties: { content: true, structuredContent: pinned.outputSchema, _meta: true, isError: true } }
        : isFeatureTool(pinned.name)
        ? FEATURE_ARGUMENTS
        : pinned.inputSchema;
    const writtenAt = ({ ref }: ServerTool): string => JSON.stringify(placeInBinding(manifest, ref, ...where));
    for (const path of rules.keys()) {
      const lack = lackIn(schemaOf(tool), stepsOf(path));
      if (!lack) continue;
      // A rule that a feature inherits from its server may name a tool's argument. It is checked with the tools.
      if (isFeatureTool(tool.pinned.name) && !isInOwnEntry(manifest, tool, where[0]!)) continue;
      const fits = (each: ServerTool): boolean =>
        isFeatureTool(each.pinned.name) ? isFeaturePath(path) : !lackIn(schemaOf(each), stepsOf(path));
      if (siblings.some((each) => fits(each) && writtenAt(each) === writtenAt(tool))) continue;
      const near = nearest(lack.step, lack.known);
      const code = where[0] === "payload_constraints" ? "ToolPayloadConstraintViolation" : "InvalidToolBindingManifest";
      throw new ToubaError(
        code,
        `${formatPath(where)} names ${path}, which the pinned schema of ${nameOf(tool.ref)} lacks`,
        {
          help: near ? `did you mean "${near}"?` : `the names there are ${lack.known.join(", ") || "none"}`,
          place: placeInBinding(manifest, tool.ref, ...where, path),
        },
      );
    }
  }
}

function isInOwnEntry({ value }: Manifest, { server, pinned }: ServerTool, key: string | number): boolean {
  return key in (value.servers.get(server)!.tools.get(pinned.name) || {});
}

/** The first step of a path that the schema certainly lacks, with the names that it does have there. */
function lackIn(schema: unknown, steps: string[]): { step: string; known: string[] } | undefined {
  const [step, ...rest] = steps;
  if (step === undefined || !isObject(schema)) return undefined;
  if (schema.type === "array") return lackIn(schema.items, step === "*" ? rest : steps);
  const { properties } = schema;
  if (!isObject(properties)) return undefined;
  if (Object.hasOwn(properties, step)) return lackIn(properties[step], rest);
  return OPEN_ENDED.some((keyword) => schema[keyword]) ? undefined : { step, known: Object.keys(properties) };
}

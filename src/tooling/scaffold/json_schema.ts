import type * as v from "valibot";
import type { JsonSchema } from "../../core/air/json_schema.ts";

/** The fields of valibot's schemas and actions that are needed to describe a document. */
interface Node {
  kind: "schema" | "validation" | "transformation" | "metadata";
  type: string;
  pipe?: Node[];
  entries: Record<string, Node>;
  wrapped: Node;
  item: Node;
  key: Node;
  value: Node;
  options: Node[];
  literal: unknown;
  default?: unknown;
  requirement: unknown;
  metadata?: { jsonSchema?: JsonSchema; options?: Node[] };
}

export const UNDESCRIBED = "Only Touba checks this value.";

const OPTIONAL = ["optional", "nullish"];

/**
 * Derives a JSON Schema from a validator, so that the two cannot drift. Checks that are written as functions are left
 * out, so the result may be looser than the validator but is never stricter. An opaque schema becomes `UNDESCRIBED`:
 * give it `v.metadata({ jsonSchema })`, or use `either`.
 */
export function jsonSchemaOf(validator: v.GenericSchema, title: string): JsonSchema {
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title,
    // VS Code reads these two, and then accepts what Touba's own parser does.
    allowComments: true,
    allowTrailingCommas: true,
    ...jsonSchemaOfValue(validator),
  };
}

/** As `jsonSchemaOf`, for a value that is not a file of its own, such as the body of a request. */
export function jsonSchemaOfValue(validator: v.GenericSchema): JsonSchema {
  return convert(validator as unknown as Node);
}

function convert(node: Node): JsonSchema {
  const steps = stepsOf(node);
  const { jsonSchema, options } = steps.findLast(({ metadata }) => metadata)?.metadata ?? {};
  if (jsonSchema) return jsonSchema;
  if (options) return { anyOf: options.map(convert) };
  // `object` and `dictionary` begin with a check that the input is an object.
  const container = steps.find(({ type }) => type === "strict_object" || type === "map");
  const [first, ...rest] = container ? steps.slice(steps.indexOf(container)) : steps;
  const schema = convertSchema(first!);
  for (const step of rest) {
    // What follows a transformation describes its output, and not the document.
    if (step.kind === "transformation") break;
    addKeyword(schema, step);
  }
  return schema;
}

function stepsOf(node: Node): Node[] {
  return node.pipe?.flatMap(stepsOf) ?? [node];
}

function convertSchema(node: Node): JsonSchema {
  switch (node.type) {
    case "string":
    case "number":
    case "boolean":
    case "null":
      return { type: node.type };
    case "unknown":
      return {};
    case "literal":
      return { const: node.literal };
    case "picklist":
      return { enum: node.options };
    case "array":
      return { type: "array", items: convert(node.item) };
    case "union":
      return { anyOf: node.options.map(convert) };
    case "optional": {
      const isScalar = ["string", "number", "boolean"].includes(typeof node.default);
      return { ...convert(node.wrapped), ...isScalar && { default: node.default } };
    }
    case "nullable":
    case "nullish":
      return { anyOf: [convert(node.wrapped), { type: "null" }] };
    case "map":
      return { type: "object", propertyNames: convert(node.key), additionalProperties: convert(node.value) };
    case "strict_object": {
      const entries = Object.entries(node.entries);
      return {
        type: "object",
        properties: Object.fromEntries(entries.map(([key, entry]) => [key, convert(entry)])),
        required: entries.filter(([, { type }]) => !OPTIONAL.includes(type)).map(([key]) => key),
        additionalProperties: false,
      };
    }
    default:
      return { $comment: UNDESCRIBED };
  }
}

function addKeyword(schema: JsonSchema, { type, requirement }: Node): void {
  const counted = schema.type === "array" ? "Items" : "Length";
  if (type === "min_value") schema.minimum = requirement;
  else if (type === "non_empty") schema[`min${counted}`] = 1;
  else if (type === "max_length") schema[`max${counted}`] = requirement;
  // A pattern in JSON Schema has no flags, and without its `i` it would refuse too much.
  else if (requirement instanceof RegExp && !requirement.ignoreCase) {
    if (schema.pattern === undefined) schema.pattern = requirement.source;
    else schema.allOf = [...schema.allOf as JsonSchema[] ?? [], { pattern: requirement.source }];
  }
}

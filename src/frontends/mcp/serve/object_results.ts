/**
 * Before the 2026 revision, a tool's structured result had to be an object. An older client that sees any other output
 * schema drops the whole tool list, so such results are wrapped.
 */

import type { Listed } from "../../../core/authority/servers/pins.ts";
import { isObject } from "../../../core/json/is_object.ts";
import { mapSchemas } from "../../../core/json/map_schemas.ts";
import { type Json, objectOf } from "../../../platform/mcp/protocol.ts";

export function withObjectSchema(tool: Listed): Listed {
  if (!needsWrapping(tool)) return tool;
  const { $schema, ...result } = objectOf(mapSchemas(tool.outputSchema, (schema) => {
    if (typeof schema.$ref === "string") schema.$ref = schema.$ref.replace(/^#(?=\/|$)/, "#/properties/result");
  }));
  return { ...tool, outputSchema: { $schema, type: "object", properties: { result }, required: ["result"] } };
}

export function withObjectContent(tool: Listed, result: Json): Json {
  const { structuredContent } = result;
  if (structuredContent === undefined || (isObject(structuredContent) && !needsWrapping(tool))) return result;
  return { ...result, structuredContent: { result: structuredContent } };
}

function needsWrapping({ outputSchema }: Listed): boolean {
  return isObject(outputSchema) && outputSchema.type !== "object";
}

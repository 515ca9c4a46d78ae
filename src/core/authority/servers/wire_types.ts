import type { JsonSchema } from "../../air/json_schema.ts";
import type { Fields, Value } from "../../air/model.ts";
import type { Type, TypedField } from "../../air/types.ts";
import { isObject } from "../../json/is_object.ts";
import type { JsonPath } from "../../json/path.ts";
import { MAX_NESTING } from "../../limits.ts";
import type { McpHandler } from "../manifest/manifest.ts";

/** The fields of a JSON object, and the name of the record or callable that they belong to. */
export interface Shape {
  name: string;
  fields: TypedField[];
}

/** What to do with a key that is not a field: keep it for the type check to refuse, or leave it out. */
export type UnknownKeys = "keep" | "drop";

/**
 * Touba's types as MCP peers write them. A field that is an Optional is a key that may be absent, and a binding's
 * `wire` renames fields and members. Nothing is checked here: what does not fit stays as it is, for the gate to refuse.
 */
export class WireTypes {
  readonly #membersByWord = new Map<string, string>();

  constructor(private readonly wire: McpHandler["wire"] = new Map()) {
    for (const [key, { name }] of wire) {
      const [owner, member] = key.split(".");
      if (name !== undefined) this.#membersByWord.set(`${owner}.${name}`, member!);
    }
  }

  encode({ name: owner, fields }: Shape, values: Fields): Record<string, unknown> {
    return Object.fromEntries(fields.flatMap(({ name, type }) => {
      const key = this.#wireName(owner, name);
      const value = values[name] as Fields;
      if (type.kind !== "optional") return [[key, this.#encode(type, value)]];
      if (value.present) return [[key, this.#encode(type.value, value.value!)]];
      return this.wire.get(`${owner}.${name}`)?.none_is_null ? [[key, null]] : [];
    }));
  }

  decode({ name: owner, fields }: Shape, json: unknown, unknownKeys: UnknownKeys, depth = 0): unknown {
    if (!isObject(json)) return json;
    const given = new Map(Object.entries(json));
    const values = fields.flatMap(({ name, type }) => {
      const key = this.#wireName(owner, name);
      const part = given.get(key);
      given.delete(key);
      const value = this.#decode(type.kind === "optional" ? type.value : type, part, unknownKeys, depth + 1);
      if (type.kind !== "optional") return part === undefined ? [] : [[name, value]];
      const isAbsent = part === undefined || (part === null && type.value.kind !== "json");
      return [[name, isAbsent ? { present: false } : { present: true, value }]];
    });
    // Unknown keys come last, so that one with a renamed field's internal name is validated and not lost.
    return Object.fromEntries([...values, ...unknownKeys === "keep" ? given : []]);
  }

  /** Rewrites the schema that `json_schema.ts` wrote for this shape. */
  describe({ name: owner, fields }: Shape, schema: JsonSchema): JsonSchema {
    const written = schema.properties as Record<string, JsonSchema> | undefined;
    if (!written) return schema;
    const required = fields.filter(({ type }) => type.kind !== "optional").map(({ name }) =>
      this.#wireName(owner, name)
    );
    const properties = fields.map(({ name, type }) => {
      const { description, none_is_null } = this.wire.get(`${owner}.${name}`) ?? {};
      const own = written[name]!;
      const part = type.kind === "optional" ? this.#describe(type.value, valueSchema(own)) : this.#describe(type, own);
      const described = {
        ...none_is_null ? { anyOf: [part, { type: "null" }] } : part,
        ...description && { description },
      };
      return [this.#wireName(owner, name), described];
    });
    return { ...schema, properties: Object.fromEntries(properties), required };
  }

  /** A path through a decoded value as the peer wrote it, and the peer's names for the fields or members at its end. */
  locate(shape: Shape, path: JsonPath): { path: JsonPath; wireNameOf(name: string): string } {
    const steps: (string | number)[] = [];
    let type: Type | undefined = { kind: "record", ref: "", ...shape };
    let isField = false;
    for (const step of path) {
      // On the wire, an Optional field is just its value, so the `value` step is left out.
      if (!(isField && type?.kind === "optional")) {
        steps.push(type?.kind === "record" ? this.#wireName(type.name, String(step)) : step);
      }
      isField = type?.kind === "record";
      type = typeAt(type, step);
    }
    const owner = type && "name" in type ? type.name : "";
    return { path: steps, wireNameOf: (name) => this.#wireName(owner, name) };
  }

  /** The key under which the peer gets a field. */
  keyOf({ name: owner }: Shape, field: string): string {
    return this.#wireName(owner, field);
  }

  #wireName(owner: string, name: string): string {
    return this.wire.get(`${owner}.${name}`)?.name ?? name;
  }

  #encode(type: Type, value: Value): unknown {
    switch (type.kind) {
      case "list":
        return (value as Value[]).map((item) => this.#encode(type.item, item));
      case "record":
        return this.encode(type, value as Fields);
      case "enum":
        return this.#wireName(type.name, value as string);
      case "optional": {
        const optional = value as Fields;
        return optional.present ? { present: true, value: this.#encode(type.value, optional.value!) } : optional;
      }
      default:
        return value;
    }
  }

  #decode(type: Type, json: unknown, unknownKeys: UnknownKeys, depth: number): unknown {
    if (depth > MAX_NESTING) return json;
    if (type.kind === "record") return this.decode(type, json, unknownKeys, depth);
    if (type.kind === "list" && Array.isArray(json)) {
      return json.map((item) => this.#decode(type.item, item, unknownKeys, depth + 1));
    }
    if (type.kind === "optional" && isObject(json) && "value" in json) {
      return { ...json, value: this.#decode(type.value, json.value, unknownKeys, depth + 1) };
    }
    if (type.kind === "enum" && typeof json === "string") {
      return this.#membersByWord.get(`${type.name}.${json}`) ?? json;
    }
    return json;
  }

  #describe(type: Type, schema: JsonSchema): JsonSchema {
    if (type.kind === "list") return { ...schema, items: this.#describe(type.item, schema.items as JsonSchema) };
    if (type.kind === "record") return this.describe(type, schema);
    if (type.kind === "optional") {
      const value = this.#describe(type.value, valueSchema(schema));
      return { ...schema, properties: { ...schema.properties as object, value } };
    }
    if (type.kind !== "enum" || !schema.enum) return schema;
    return { ...schema, enum: type.members.map((member) => this.#wireName(type.name, member)) };
  }
}

function typeAt(type: Type | undefined, step: string | number): Type | undefined {
  if (type?.kind === "record") return type.fields.find(({ name }) => name === step)?.type;
  if (type?.kind === "list") return type.item;
  return type?.kind === "optional" ? type.value : undefined;
}

function valueSchema(ofOptional: JsonSchema): JsonSchema {
  return (ofOptional.properties as { value: JsonSchema }).value;
}

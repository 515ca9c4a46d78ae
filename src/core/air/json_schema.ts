import type { FieldConstraints, Parameter, TypeRef } from "./model.ts";
import type { Program } from "./program.ts";
import { type Type, type TypedField, type TypeOf, withoutOptionals } from "./types.ts";

export type JsonSchema = Record<string, unknown>;

/** How an Optional is written: as `{"present": …}`, or as its value, `null` or an absent key. */
export type OptionalEncoding = "tagged" | "plain";

/**
 * The JSON Schema of a type, fully inlined, since many clients drop a schema that has `$ref` or `oneOf`.
 *
 * It accepts every valid value, and a few more: only its description ties a tagged Optional's `value` to `present`, and
 * a type that is recursive, or too deep in a very large schema, is only named. `checkValue` is the real check.
 */
export function schemaOfType(program: Program, type: TypeRef, encoding: OptionalEncoding = "tagged"): JsonSchema {
  return deepestThatFits(encoding, (writer) => writer.type(program.types.of(type)));
}

/** As `schemaOfType`, for the object that holds a call's arguments. */
export function schemaOfArguments(
  program: Program,
  takes: Parameter[],
  encoding: OptionalEncoding = "tagged",
): JsonSchema {
  return deepestThatFits(encoding, (writer) => writer.object(program.types.fields(takes)));
}

/**
 * The most types and enum members in one schema. Without a limit, thirty records that each hold the next one twice
 * would expand to a billion.
 */
const MAX_PARTS = 10_000;
const MAX_LEVELS = 32;

function deepestThatFits(encoding: OptionalEncoding, write: (writer: SchemaWriter) => JsonSchema): JsonSchema {
  for (let levels = MAX_LEVELS;; levels >>= 1) {
    const writer = new SchemaWriter(encoding, levels);
    const schema = write(writer);
    if (!writer.isFull || levels === 0) return schema;
  }
}

class SchemaWriter {
  readonly #enclosing = new Set<Type>();
  #parts = 0;

  constructor(private readonly encoding: OptionalEncoding, private readonly levels: number) {}

  get isFull(): boolean {
    return this.#parts > MAX_PARTS;
  }

  object(fields: TypedField[]): JsonSchema {
    const properties = fields.map(({ name, type, constraints }) => [name, this.type(type, constraints)]);
    const required = fields.filter(({ type }) => this.encoding === "tagged" || type.kind !== "optional");
    return closedObject(Object.fromEntries(properties), required.map(({ name }) => name));
  }

  type(type: Type, constraints: FieldConstraints = {}): JsonSchema {
    this.#parts++;
    const { format, min, max, min_length, max_length } = constraints;
    switch (type.kind) {
      case "text": {
        const pattern = format === "digits" ? "^[0-9]+$" : undefined;
        return defined({ type: "string", pattern, minLength: min_length, maxLength: max_length });
      }
      case "int":
        return defined({ type: "integer", minimum: min, maximum: max });
      case "float":
        return defined({ type: "number", minimum: min, maximum: max });
      case "boolean":
        return { type: "boolean" };
      case "date":
        return { type: "string", format: "date" };
      case "json":
        return {};
      case "list":
        return defined({ type: "array", items: this.type(type.item), minItems: min_length, maxItems: max_length });
      case "optional":
        if (this.encoding === "plain") {
          return { anyOf: [this.type(withoutOptionals(type), constraints), { type: "null" }] };
        }
        return {
          ...closedObject({ present: { type: "boolean" }, value: this.type(type.value, constraints) }, ["present"]),
          description: 'Either {"present": false} or {"present": true, "value": …}.',
        };
      case "enum":
      case "record":
        return this.#named(type);
    }
  }

  #named(type: TypeOf<"enum" | "record">): JsonSchema {
    const { name } = type;
    if (this.#enclosing.has(type)) {
      return { type: "object", description: `Another ${name}, with the same fields as the one that holds it.` };
    }
    if (this.isFull || this.#enclosing.size >= this.levels) {
      const description = `Of type ${name}, which is too large to write out.`;
      return { type: type.kind === "enum" ? "string" : "object", description };
    }
    if (type.kind === "enum") {
      this.#parts += type.members.length;
      return { type: "string", enum: [...type.members] };
    }
    this.#enclosing.add(type);
    const schema = { title: name, ...this.object(type.fields) };
    this.#enclosing.delete(type);
    return schema;
  }
}

function closedObject(properties: Record<string, JsonSchema>, required: string[]): JsonSchema {
  return { type: "object", properties, required, additionalProperties: false };
}

function defined(schema: JsonSchema): JsonSchema {
  return Object.fromEntries(Object.entries(schema).filter(([, value]) => value !== undefined));
}

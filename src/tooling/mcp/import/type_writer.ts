import type { McpHandler } from "../../../core/authority/manifest/manifest.ts";
import { isObject } from "../../../core/json/is_object.ts";
import { MAX_NESTING } from "../../../core/limits.ts";
import { capitalised, smallNames, takeName } from "./names.ts";
import {
  Inexpressible,
  listConstraints,
  numberConstraints,
  type Plain,
  refuseOthers,
  type Schema,
  simplify,
  textConstraints,
} from "./read_schema.ts";

interface Written {
  type: string;
  constraints: string[];
}

/** Where the writer is in a schema: how a message names the place, and what a type declared there is called. */
interface Position {
  root: unknown;
  where: string;
  name: string;
  depth: number;
}

const OBJECT_KEYWORDS = ["properties", "required", "additionalProperties"];

const JSON_VALUE = { type: "Json", constraints: [], isNullable: false };

/** Declares the types of one tool's schemas. The smallest part that the language cannot express becomes `Json`. */
export class TypeWriter {
  readonly declarations: string[] = [];
  readonly wire: McpHandler["wire"] = new Map();
  /** The fields whose `format` only the server checks. */
  readonly formats: string[] = [];
  /** The reason for each part that became `Json`. */
  readonly opaque: string[] = [];
  readonly #declared = new Map<Schema, string>();

  /** `taken` holds the module's names, and receives the new ones. */
  constructor(private readonly taken: Set<string>) {}

  /** The type of a whole schema, or `undefined` if it is an object with no fields. */
  root(root: unknown, where: string, name: string): string | undefined {
    return this.#orJson(() => this.#root(root, where, name), JSON_VALUE.type);
  }

  #orJson<T>(write: () => T, json: T): T {
    try {
      return write();
    } catch (thrown) {
      if (!(thrown instanceof Inexpressible)) throw thrown;
      this.opaque.push(thrown.message);
      return json;
    }
  }

  #root(root: unknown, where: string, name: string): string | undefined {
    const plain = simplify(root, root, where);
    const { keywords } = plain;
    if (keywords.type !== "object") throw new Inexpressible(`${where} is not an object`);
    if (hasFields(keywords) || keywords.additionalProperties || requiredOf(keywords).length > 0) {
      return this.#type(plain, { root, where, name, depth: 0 }).type;
    }
    refuseOthers(keywords, OBJECT_KEYWORDS, where);
    return undefined;
  }

  #type(plain: Plain, position: Position): Written {
    const { keywords } = plain;
    const { where } = position;
    if (position.depth > MAX_NESTING / 2) throw new Inexpressible(`${where} is nested too deeply`);
    if ("enum" in keywords || "const" in keywords) {
      return this.#declare(plain, position, (name) => this.#enum(name, keywords, where));
    }
    switch (keywords.type) {
      case "object":
        return this.#declare(plain, position, (name) => this.#record(keywords, { ...position, name }));
      case "array":
        return {
          constraints: listConstraints(keywords, where),
          type: `List of ${this.#orJson(() => this.#item(keywords, position), JSON_VALUE.type)}`,
        };
      case "string": {
        const constraints = textConstraints(keywords, where);
        if (keywords.format === "date" && constraints.length === 0) return { type: "Date", constraints };
        if (typeof keywords.format === "string") this.formats.push(`${where} (${keywords.format})`);
        return { type: "Text", constraints };
      }
      case "integer":
      case "number":
        return { type: keywords.type === "integer" ? "Int" : "Float", constraints: numberConstraints(keywords, where) };
      case "boolean":
        refuseOthers(keywords, [], where);
        return { type: "Boolean", constraints: [] };
      default:
        throw new Inexpressible(`${where} ${Array.isArray(keywords.type) ? "may be of several types" : "has no type"}`);
    }
  }

  /** Each definition is declared only once, which also ends the recursion for a type that contains itself. */
  #declare({ definition }: Plain, position: Position, write: (name: string) => string[]): Written {
    if (!this.#declared.has(definition)) {
      const name = takeName(this.taken, position.name);
      this.#declared.set(definition, name);
      try {
        this.declarations.push(write(name).join("\n    "));
      } catch (thrown) {
        this.#declared.delete(definition);
        this.taken.delete(name);
        throw thrown;
      }
    }
    return { type: this.#declared.get(definition)!, constraints: [] };
  }

  #item({ items }: Schema, outer: Position): string {
    const position = { ...outer, where: `${outer.where}[]`, name: `${outer.name}Item`, depth: outer.depth + 1 };
    const plain = simplify(position.root, items, position.where);
    if (plain.isNullable) throw new Inexpressible(`${position.where} may be null`);
    const { type, constraints } = this.#type(plain, position);
    if (constraints.length > 0) throw new Inexpressible(`${position.where} has bounds, which only a field can have`);
    return type;
  }

  #enum(name: string, keywords: Schema, where: string): string[] {
    refuseOthers(keywords, ["const" in keywords ? "const" : "enum"], where);
    const words = [...new Set("const" in keywords ? [keywords.const] : [keywords.enum].flat())];
    if (words.length === 0 || !words.every((word) => typeof word === "string")) {
      throw new Inexpressible(`${where} is a choice among values that are not text`);
    }
    const members = smallNames(words);
    members.forEach((member, index) => {
      if (member !== words[index]) this.wire.set(`${name}.${member}`, { name: words[index] });
    });
    return [`enum ${name}`, ...members];
  }

  #record(keywords: Schema, { root, where, name, depth }: Position): string[] {
    const { properties, additionalProperties: others } = keywords;
    if (!hasFields(keywords) || (isObject(others) && Object.keys(others).length > 0)) {
      throw new Inexpressible(`${where} is an object whose keys are not listed`);
    }
    refuseOthers(keywords, OBJECT_KEYWORDS, where);
    const keys = Object.keys(properties as Schema);
    const required = new Set(requiredOf(keywords));
    if (!required.isSubsetOf(new Set(keys))) throw new Inexpressible(`${where} requires a key that it does not list`);

    const fields = smallNames(keys).map((field, index) => {
      const key = keys[index]!;
      const position = { root, where: `${where}.${key}`, name: name + capitalised(key), depth: depth + 1 };
      const schema = (properties as Schema)[key];
      let description = isObject(schema) ? schema.description : undefined;
      const { type, constraints, isNullable } = this.#orJson<Written & Pick<Plain, "isNullable">>(() => {
        const plain = simplify(root, schema, position.where);
        description = plain.keywords.description;
        return { ...this.#type(plain, position), isNullable: plain.isNullable };
      }, JSON_VALUE);
      const wire = {
        ...field !== key && { name: key },
        ...typeof description === "string" && { description },
        ...required.has(key) && isNullable && { none_is_null: true },
      };
      if (Object.keys(wire).length > 0) this.wire.set(`${name}.${field}`, wire);
      return required.has(key) && !isNullable
        ? [field, "is", type, ...constraints].join(" ")
        : [field, "is Optional of", type, ...constraints, `default none(${type})`].join(" ");
    });
    return [`type ${name}`, ...fields];
  }
}

function hasFields({ properties }: Schema): boolean {
  return isObject(properties) && Object.keys(properties).length > 0;
}

function requiredOf({ required }: Schema): unknown[] {
  return Array.isArray(required) ? required : [];
}

import type { ValueFault } from "../../air/check_value.ts";
import { type JsonSchema, schemaOfArguments, schemaOfType } from "../../air/json_schema.ts";
import type { Callable, Fields, Parameter, TypeRef, Value } from "../../air/model.ts";
import type { Program } from "../../air/program.ts";
import { nameOf } from "../../air/refs.ts";
import { isObject } from "../../json/is_object.ts";
import { formatPath } from "../../json/path.ts";
import type { McpHandler } from "../manifest/manifest.ts";
import { fieldLabel, join, type Label, outer, recordLabel, whole } from "../trust/labels.ts";
import { type Shape, WireTypes } from "./wire_types.ts";

/** The one parameter of an imported tool. It is a record, because only a field can have bounds and a default. */
export const REQUEST = "request";

/**
 * The input or the output of a call, which MCP needs as an object. `record` is set if that is a record of the program.
 */
interface Side extends Shape {
  record?: TypeRef;
  /**
   * Set when that object is a single `Json` value, as for an imported tool whose schema the language cannot express.
   */
  isOpaque?: boolean;
  parameters: Parameter[];
}

/** What a callable takes and gives, as the arguments and the structured result of an MCP tool. */
export class WireSignature {
  readonly #types: WireTypes;
  readonly #input: Side;
  readonly #output: Side | undefined;

  /** `handler` is that of an imported tool, which keeps its server's names in both directions. */
  constructor(private readonly program: Program, { ref, takes, gives }: Callable, handler?: McpHandler) {
    this.#types = new WireTypes(handler?.wire);
    const sideOf = (parameters: Parameter[], unwrapsRecord: boolean): Side => {
      const fields = program.types.fields(parameters);
      const type = fields[0]?.type;
      const isOpaque = unwrapsRecord && handler !== undefined && type?.kind === "json";
      if (!unwrapsRecord || type?.kind !== "record") return { name: nameOf(ref), fields, parameters, isOpaque };
      return { name: type.name, fields: type.fields, parameters, record: type.ref };
    };
    this.#input = sideOf(takes, handler !== undefined && takes.length === 1 && takes[0]!.name === REQUEST);
    this.#output = gives === null ? undefined : sideOf([{ name: "result", type_ref: gives }], true);
  }

  get inputSchema(): JsonSchema {
    return this.#schemaOf(this.#input);
  }

  get outputSchema(): JsonSchema | undefined {
    return this.#output && this.#schemaOf(this.#output);
  }

  encodeArguments(args: Fields): unknown {
    if (this.#input.isOpaque) return args[REQUEST];
    return this.#types.encode(this.#input, this.#input.record ? args[REQUEST] as Fields : args);
  }

  /** The label of the encoded arguments. Each argument is labelled as a whole, with no labels for its parts. */
  encodeLabel(label: Label): Label {
    const { isOpaque, record, fields } = this.#input;
    if (isOpaque) return whole(label);
    const own = record ? fieldLabel(label, REQUEST) : label;
    const parts = fields.map(({ name }) =>
      [this.#types.keyOf(this.#input, name), whole(fieldLabel(own, name))] as const
    );
    return join(outer(own), recordLabel(parts));
  }

  decodeArguments(json: unknown): unknown {
    if (this.#input.isOpaque) return { [REQUEST]: json };
    const fields = this.#types.decode(this.#input, json, "keep");
    return this.#input.record ? { [REQUEST]: fields } : fields;
  }

  encodeResult(result: Value): Record<string, unknown> {
    if (!this.#output) return { result };
    if (this.#output.isOpaque && isObject(result)) return result;
    return this.#types.encode(this.#output, this.#output.record ? result as Fields : { result });
  }

  /** A server may send more than its schema lists, and the program sees only what it declared. */
  decodeResult(json: unknown): unknown {
    if (this.#output?.isOpaque) return json;
    const fields = this.#output ? this.#types.decode(this.#output, json, "drop") : json;
    return this.#output && !this.#output.record && isObject(fields) ? fields.result : fields;
  }

  /** A fault of the decoded arguments, in the names that the client sent them by. */
  inClientNames({ path, message, help }: ValueFault): Pick<ValueFault, "message" | "help"> {
    const located = this.#types.locate(this.#input, this.#input.record ? path.slice(1) : path);
    const rename = (text: string): string => text.replace(/(?<=")\w+(?=")|(?<=the field )\w+/g, located.wireNameOf);
    if (path.length === 0) return { message: rename(message), help: rename(help) };
    const subject = located.path.length === 0 ? "the input" : formatPath(located.path);
    return { message: subject + rename(message.slice(formatPath(path).length)), help: rename(help) };
  }

  #schemaOf(side: Side): JsonSchema {
    if (side.isOpaque) return { type: "object" };
    const { program } = this;
    const schema = side.record ? schemaOfType(program, side.record) : schemaOfArguments(program, side.parameters);
    return this.#types.describe(side, schema);
  }
}

const signatures = new WeakMap<McpHandler, WeakMap<Callable, WireSignature>>();

/** The signature of an imported tool, which is made once for each manifest. */
export function signatureOf(program: Program, tool: Callable, handler: McpHandler): WireSignature {
  const known = signatures.getOrInsertComputed(handler, () => new WeakMap());
  return known.getOrInsertComputed(tool, () => new WireSignature(program, tool, handler));
}

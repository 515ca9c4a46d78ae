import type { Tool } from "../../../core/air/model.ts";
import type { Program } from "../../../core/air/program.ts";
import { moduleOf, nameOf } from "../../../core/air/refs.ts";
import type { Type, TypedField } from "../../../core/air/types.ts";

export type NamedType = Type & { kind: "enum" | "record" };

/** A tool, as its handler sees it. */
export interface Signature {
  tool: Tool;
  /** The one argument's type, or else a record of all the arguments. */
  request: Type;
  result: Type | undefined;
}

/** Names that a stub imports, or that one of the languages reserves. */
const RESERVED = ["ToubaHandlerError", "Context", "Promise", "None", "True", "False"];

/** Some tools and every type that they need, each under a name of its own. */
export class Declarations {
  readonly signatures: Signature[];
  /** Each comes after the types that it uses, unless it is recursive. */
  readonly types: NamedType[];
  readonly #names = new Map<Tool | NamedType, string>();
  readonly #taken = new Set(RESERVED);

  constructor(program: Program, tools: Tool[] = program.all("tool")) {
    this.signatures = tools.map((tool) => ({
      tool,
      request: requestOf(tool, program.types.fields(tool.takes)),
      result: tool.gives === null ? undefined : program.types.of(tool.gives),
    }));
    this.types = namedTypesIn(this.signatures.flatMap(({ request, result }) => result ? [request, result] : [request]));
    for (const tool of tools) this.#name(tool, nameOf(tool.ref));
    // A type that the program declares gets its plain name before a generated record of arguments does.
    for (const type of this.types.toSorted((a, b) => Number(isArguments(a)) - Number(isArguments(b)))) {
      this.#name(type, type.name);
    }
  }

  nameOf(declared: Tool | NamedType): string {
    return this.#names.get(declared)!;
  }

  signatureOf(tool: Tool): Signature {
    return this.signatures.find((signature) => signature.tool === tool)!;
  }

  #name(declared: Tool | NamedType, plain: string): void {
    let name = plain;
    while (this.#taken.has(name)) name += `_${moduleOf(declared.ref).replaceAll(".", "_")}`;
    this.#taken.add(name);
    this.#names.set(declared, name);
  }
}

/** The records and enums that these types are made of. */
export function namedTypesIn(roots: Type[]): NamedType[] {
  const seen = new Set<Type>();
  const found: NamedType[] = [];
  function visit(type: Type): void {
    if (seen.has(type)) return;
    seen.add(type);
    if (type.kind === "list") visit(type.item);
    if (type.kind === "optional") visit(type.value);
    if (type.kind === "record") type.fields.forEach((field) => visit(field.type));
    if (type.kind === "record" || type.kind === "enum") found.push(type);
  }
  roots.forEach(visit);
  return found;
}

function requestOf({ ref }: Tool, fields: TypedField[]): Type {
  return fields.length === 1 ? fields[0]!.type : { kind: "record", ref, name: `${nameOf(ref)}Arguments`, fields };
}

function isArguments({ ref }: NamedType): boolean {
  return ref.startsWith("tool:");
}

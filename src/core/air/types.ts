import { ToubaError } from "../errors/touba_error.ts";
import type { Declaration, FieldConstraints, Parameter, Ref, TypeRef } from "./model.ts";
import {
  APPROVAL,
  BOOLEAN,
  DATE,
  FAILURE,
  FLOAT,
  formatType,
  INT,
  itemOf,
  JSON_TYPE,
  nameOf,
  optionalOf,
  presentOf,
  TEXT,
  TIME,
} from "./refs.ts";

/** A type, parsed and linked to its declarations. `ref` is the string that the AIR holds. */
export type Type =
  & { ref: TypeRef }
  & (
    | { kind: "text" | "int" | "float" | "boolean" | "date" }
    | { kind: "json" }
    | { kind: "list"; item: Type }
    | { kind: "optional"; value: Type }
    | { kind: "enum"; name: string; members: string[] }
    | { kind: "record"; name: string; readonly fields: TypedField[] }
  );

export type TypeOf<Kind extends Type["kind"]> = Type & { kind: Kind };

/** A record's field or a callable's parameter. */
export interface TypedField {
  name: string;
  type: Type;
  constraints: FieldConstraints;
}

export const BUILTIN_RECORDS: ReadonlyMap<TypeRef, Parameter[]> = new Map([
  [APPROVAL, [{ name: "decision", type_ref: TEXT }, { name: "comment", type_ref: optionalOf(TEXT) }, {
    name: "decided_by",
    type_ref: optionalOf(TEXT),
  }, { name: "decided_at", type_ref: optionalOf(TIME) }]],
  [TIME, [{ name: "ms", type_ref: INT }, { name: "date", type_ref: DATE }, { name: "text", type_ref: TEXT }]],
  [FAILURE, [{ name: "code", type_ref: TEXT }, { name: "message", type_ref: TEXT }]],
]);

const SCALARS: Type[] = [
  { kind: "text", ref: TEXT },
  { kind: "int", ref: INT },
  { kind: "float", ref: FLOAT },
  { kind: "boolean", ref: BOOLEAN },
  { kind: "date", ref: DATE },
  { kind: "json", ref: JSON_TYPE },
];

export const BUILTIN_TYPES: TypeRef[] = [...SCALARS.map(({ ref }) => ref), ...BUILTIN_RECORDS.keys()];

/** The types of one program. Each is parsed once, so the same ref always gives the same object. */
export class Types {
  readonly #types = new Map(SCALARS.map((type) => [type.ref, type]));
  readonly #fields = new WeakMap<Parameter[], TypedField[]>();

  constructor(private readonly declarations: ReadonlyMap<Ref, Declaration>) {}

  of(ref: TypeRef): Type {
    if (!this.#types.has(ref)) this.#types.set(ref, this.#parse(ref));
    return this.#types.get(ref)!;
  }

  /** A callable's `takes` or a record's `fields`, with their types parsed. */
  fields(written: (Parameter & { constraints?: FieldConstraints })[]): TypedField[] {
    if (!this.#fields.has(written)) {
      const parsed = written.map(({ name, type_ref, constraints = {} }) => ({
        name,
        type: this.of(type_ref),
        constraints,
      }));
      this.#fields.set(written, parsed);
    }
    return this.#fields.get(written)!;
  }

  #parse(ref: TypeRef): Type {
    const item = itemOf(ref);
    if (item !== undefined) return { kind: "list", ref, item: this.of(item) };
    const value = presentOf(ref);
    if (value !== undefined) return { kind: "optional", ref, value: this.of(value) };
    if (BUILTIN_RECORDS.has(ref)) return this.#record(ref, formatType(ref), BUILTIN_RECORDS.get(ref)!);
    const declared = this.declarations.get(ref);
    if (declared?.kind === "record") return this.#record(ref, nameOf(ref), declared.fields);
    if (declared?.kind === "enum") return { kind: "enum", ref, name: nameOf(ref), members: declared.members };
    throw new ToubaError("InvalidAir", `the AIR uses ${ref} and does not declare it`, {
      help: "compile the source again",
    });
  }

  /** A record's fields are parsed on first use, since it may hold itself. */
  #record(ref: TypeRef, name: string, written: Parameter[]): Type {
    const parseFields = (): TypedField[] => this.fields(written);
    return {
      kind: "record",
      ref,
      name,
      get fields(): TypedField[] {
        return parseFields();
      },
    };
  }
}

/** The type inside however many Optionals, which is the one that a field's constraints bear on. */
export function withoutOptionals(type: Type): Type {
  return type.kind === "optional" ? withoutOptionals(type.value) : type;
}

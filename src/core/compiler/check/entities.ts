/** An entity is what a capitalised name refers to, with all that other declarations need to know about it. */
import type { Field, MemoryAccess, Ref, TypeRef, Value } from "../../air/model.ts";
import { makeRef } from "../../air/refs.ts";
import type { Token } from "../syntax/scanner.ts";
import type * as Tree from "../syntax/tree.ts";

export interface TypedConstant {
  value: Value;
  type: TypeRef;
}

interface Of<Syntax extends Tree.Declaration> {
  kind: Syntax["kind"];
  ref: Ref;
  syntax: Syntax;
}

export interface RecordEntity extends Of<Tree.RecordType> {
  fields: Map<string, { field: Field; fallback: Value | undefined }>;
}

export interface EnumEntity extends Of<Tree.EnumType> {
  members: Set<string>;
}

export interface ConstantEntity extends Of<Tree.Constant> {
  constant?: TypedConstant;
}

export interface CallableEntity extends Of<Tree.Callable> {
  takes: Map<string, TypeRef>;
  gives: TypeRef | null;
  uses: Set<CallableEntity>;
  /** Keyed by the memory's ref and the access, joined with a space. */
  memories: Map<string, MemoryAccess>;
  callers: Set<Ref>;
}

export type Entity = RecordEntity | EnumEntity | ConstantEntity | CallableEntity | Of<Tree.Memory> | Of<Tree.Trigger>;

/** An entity with its name and nothing resolved, so that declarations can refer to each other in any order. */
export function newEntity(module: string, syntax: Tree.Declaration): Entity {
  const ref = makeRef(syntax.kind === "enum" ? "type" : syntax.kind, module, syntax.name.text);
  switch (syntax.kind) {
    case "type":
      return { kind: syntax.kind, ref, syntax, fields: new Map() };
    case "enum":
      return { kind: syntax.kind, ref, syntax, members: new Set(syntax.members.map(({ text }) => text)) };
    case "define":
    case "memory":
    case "trigger":
      return { kind: syntax.kind, ref, syntax } as Entity;
    default: {
      const unresolved = { takes: new Map(), gives: null, uses: new Set<never>(), memories: new Map() };
      return { kind: syntax.kind, ref, syntax, ...unresolved, callers: new Set() };
    }
  }
}

export function isCallable(entity: Entity): entity is CallableEntity {
  return "takes" in entity;
}

/** Where a declaration defines its parameter, field or member of this name. */
export function partNamed(entity: Entity | undefined, name: string): Token | undefined {
  const syntax = entity?.syntax;
  if (syntax?.kind === "enum") return syntax.members.find(({ text }) => text === name);
  const parts = syntax?.kind === "type" ? syntax.fields : syntax && "takes" in syntax ? syntax.takes : [];
  return parts.find((part) => part.name.text === name)?.name;
}

export function isType(entity: Entity): entity is RecordEntity | EnumEntity {
  return entity.kind === "type" || entity.kind === "enum";
}

/** Whether some of its lines could not be parsed. If so, whatever seems to be missing may be on one of them. */
export function isDamaged({ syntax }: Entity): boolean {
  return syntax.unread.size > 0;
}

export function nounFor({ kind }: Entity): string {
  return kind === "define" ? "constant" : kind;
}

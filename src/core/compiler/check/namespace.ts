import type { Ref, TypeRef } from "../../air/model.ts";
import { FAILURE, fileOfModule, formatType, JSON_TYPE, listOf, optionalOf, TIME } from "../../air/refs.ts";
import { BUILTIN_TYPES } from "../../air/types.ts";
import type { Code } from "../../errors/codes.ts";
import type { Report, Span } from "../report.ts";
import type { Token } from "../syntax/scanner.ts";
import { TYPE_SLIPS } from "../syntax/slips.ts";
import type * as Tree from "../syntax/tree.ts";
import { withArticle } from "../wording.ts";
import { type CallableEntity, type Entity, isCallable, isType, newEntity, nounFor } from "./entities.ts";
import { UNKNOWN } from "./types.ts";

const BUILTINS_BY_NAME = new Map(BUILTIN_TYPES.map((ref) => [formatType(ref), ref]));

/** These built-in types were added after programs had used their names, so a module's own type takes precedence. */
const YIELDING_NAMES = [JSON_TYPE, TIME, FAILURE].map(formatType);

/** A lower bound on the serialized size of an AIR node, not counting its position. */
const NODE_BYTES = 30;

export interface Compilation {
  report: Report;
  modules: Map<string, Namespace>;
  entities: Map<Ref, Entity>;
}

/** What a name is expected to be where it is used. */
interface Sought<Found extends Entity> {
  noun: string;
  code: Code;
  is: (entity: Entity) => entity is Found;
  /** Built-in names that would also be valid here, for suggestions. */
  builtins?: string[];
  slips?: ReadonlyMap<string, string>;
}

/** One module, and the capitalised names that it can see. */
export class Namespace {
  readonly report: Report;
  /** The file as the AIR names it. */
  readonly path: string;
  /** In source order. Duplicate declarations are included, so that the errors inside them are reported too. */
  readonly entities: Entity[] = [];
  readonly declared = new Map<string, Entity>();
  /** An import that failed maps to `undefined`, so that its uses are not reported as well. */
  readonly imported = new Map<string, Entity | undefined>();

  constructor(readonly name: string, readonly syntax: Tree.Module, readonly compilation: Compilation) {
    this.report = compilation.report;
    this.path = fileOfModule(name);
    if (syntax.name) this.report.index?.define(syntax.name);
    for (const declaration of syntax.declarations) this.#declare(newEntity(name, declaration));
  }

  /** The position of a new AIR node. It also counts the node towards the limit on the AIR's size. */
  at(span: Span): string {
    const at = `${this.path}:${span.line}:${span.column}`;
    this.report.charge(span, at.length + NODE_BYTES);
    return at;
  }

  find(name: string): Entity | undefined {
    return this.declared.get(name) ?? this.imported.get(name);
  }

  /** Whether an undefined name is explained by an error that was already reported. */
  excuses(name: string): boolean {
    return !this.find(name) && (this.imported.has(name) || this.syntax.unread.has(name));
  }

  *names(is: (entity: Entity) => boolean): Iterable<string> {
    for (const table of [this.declared, this.imported]) {
      for (const [name, entity] of table) if (entity && is(entity)) yield name;
    }
  }

  /** The entity of this name and kind. If there is none, the fault is reported. */
  resolve<Found extends Entity>(
    name: Token,
    { noun, code, is, builtins = [], slips }: Sought<Found>,
  ): Found | undefined {
    const entity = this.find(name.text);
    this.report.index?.refer(name, entity?.syntax.name);
    if (entity && is(entity)) return entity;
    if (this.excuses(name.text)) return undefined;
    const message = entity
      ? `${name.text} is ${withArticle(nounFor(entity))}, and not ${withArticle(noun)}`
      : `there is no ${noun} named ${name.text}`;
    const help = slips?.get(name.text) ?? this.report.suggest(name.text, builtins) ??
      this.report.suggest(name.text, this.names(is)) ??
      (entity ? `name ${withArticle(noun)} here` : "declare it in this module, or import it");
    this.report.error(name, code, message, help);
    return undefined;
  }

  callable(name: Token): CallableEntity | undefined {
    const noun = "tool, skill, strategy, agent or function";
    return this.resolve(name, { noun, code: "UnknownReference", is: isCallable });
  }

  type({ wrappers, name }: Tree.Type): TypeRef {
    const inner = this.#namedType(name);
    if (inner === undefined) return UNKNOWN;
    return wrappers.reduceRight((type, wrapper) => wrapper === "List" ? listOf(type) : optionalOf(type), inner);
  }

  #namedType(name: Token): TypeRef | undefined {
    const own = this.find(name.text);
    const yields = YIELDING_NAMES.includes(name.text) && own !== undefined && isType(own);
    if (BUILTINS_BY_NAME.has(name.text) && !yields) return BUILTINS_BY_NAME.get(name.text);
    const sought = { noun: "type", code: "UnknownTypeReference", is: isType, slips: TYPE_SLIPS } as const;
    return this.resolve(name, { ...sought, builtins: [...BUILTINS_BY_NAME.keys()] })?.ref;
  }

  #declare(entity: Entity): void {
    const { name } = entity.syntax;
    const earlier = this.declared.get(name.text);
    this.entities.push(entity);
    this.report.index?.define(name);
    if (earlier) {
      const code = earlier.kind === "memory" && entity.kind === "memory"
        ? "DuplicateMemoryDeclaration"
        : "DuplicateDefinition";
      const message = `${name.text} is already declared, on line ${earlier.syntax.name.line}`;
      return this.report.error(name, code, message, "rename or remove one of the two");
    }
    if (isType(entity) && BUILTINS_BY_NAME.has(name.text) && !YIELDING_NAMES.includes(name.text)) {
      this.report.error(name, "DuplicateDefinition", `${name.text} is a built-in type`, "choose another name");
    }
    this.declared.set(name.text, entity);
    this.compilation.entities.set(entity.ref, entity);
  }
}

import type { TypeRef } from "../../air/model.ts";
import { itemOf, JSON_TYPE, presentOf } from "../../air/refs.ts";
import { BUILTIN_RECORDS } from "../../air/types.ts";
import type { Span } from "../report.ts";
import { BUILTINS_HELP, CALL_HELP, FUNCTIONS } from "../syntax/parse_expression.ts";
import type { Token } from "../syntax/scanner.ts";
import { BUILTIN_SLIPS, VALUE_SLIPS } from "../syntax/slips.ts";
import type * as Tree from "../syntax/tree.ts";
import { listed, withArticle } from "../wording.ts";
import { type Entity, type EnumEntity, isCallable, nounFor, partNamed, type TypedConstant } from "./entities.ts";
import { failed, type Typed, type TypeScope } from "./scope.ts";
import { describe, isUnknown, UNKNOWN, UNTYPED } from "./types.ts";

/** Checks a subexpression. It is passed in to avoid an import cycle with expressions.ts. */
export type CheckInner = (part: Tree.Expression) => Typed;

/** A known value, written into the AIR where it is used. */
export function inline({ value, type }: TypedConstant, span: Span, scope: TypeScope): Typed {
  if (typeof value === "string") scope.report.charge(span, value.length);
  return { node: { kind: "literal", at: scope.namespace.at(span), value }, type, span };
}

export function checkName(name: Token, scope: TypeScope): Typed {
  const { namespace, report } = scope;
  const { text } = name;
  const type = scope.typeOf(text);
  report.index?.refer(name, scope.definitionOf(text) ?? namespace.find(text)?.syntax.name);
  if (type !== undefined) return { node: { kind: "name", at: namespace.at(name), name: text }, type, span: name };
  const isCapitalised = /^[A-Z]/.test(text);
  const entity = namespace.find(text);
  if (entity?.kind === "define") return entity.constant ? inline(entity.constant, name, scope) : failed(name);
  if (entity) {
    const message = `${text} is ${withArticle(nounFor(entity))}, and not a value`;
    report.error(name, scope.unknownNameCode, message, valueHelp(entity));
  } else if (isCapitalised ? !namespace.excuses(text) : !scope.unread.has(text)) {
    report.index?.offer(text, FUNCTIONS);
    const help = VALUE_SLIPS.get(text) ?? memberHelp(text, scope) ?? report.suggest(text, scope.names()) ??
      report.suggest(text, namespace.names(({ kind }) => kind === "define" || kind === "enum")) ??
      (isCapitalised
        ? "declare it with define, or import it"
        : "name it above with takes, bind or into; a name lasts to the end of its block");
    report.error(name, scope.unknownNameCode, `there is no value named ${text} here`, help);
  }
  return failed(name);
}

export function reportUnknownFunction(name: Token, { namespace, report }: TypeScope): Typed {
  const { text } = name;
  const entity = namespace.find(text);
  if (entity) {
    report.error(name, "SyntaxError", `${text}(…) cannot be called inside an expression`, valueHelp(entity));
    return failed(name);
  }
  const own = report.suggest(text, namespace.names(isCallable));
  const help = BUILTIN_SLIPS.get(text) ?? report.suggest(text, FUNCTIONS) ??
    (own ? `${own} If so, ${CALL_HELP}` : BUILTINS_HELP);
  report.error(name, "SyntaxError", `there is no function named ${text}`, help);
  return failed(name);
}

function memberHelp(member: string, { namespace }: TypeScope): string | undefined {
  const [owner] = namespace.names((entity) => entity.kind === "enum" && entity.members.has(member));
  return owner && `a member goes with its enum: ${owner}.${member}`;
}

function valueHelp(entity: Entity): string {
  const name = entity.syntax.name.text;
  if (entity.kind === "type") return `build one: record ${name} { field as value }`;
  if (entity.kind === "enum") return `choose a member: ${name}.${[...entity.members][0] ?? "member"}`;
  return isCallable(entity) ? CALL_HELP : "use a parameter, a constant or the name of a result";
}

/** Checks `value.field.field` or `Enum.member`. */
export function checkFields(
  { target, path, span }: Tree.ExpressionOf<"field">,
  scope: TypeScope,
  inner: CheckInner,
): Typed {
  const owner = target.kind === "name" ? scope.namespace.find(target.name.text) : undefined;
  if (target.kind === "name" && owner?.kind === "enum") {
    scope.report.index?.refer(target.name, owner.syntax.name);
    if (!checkMember(owner, path[0]!, scope)) return failed(span);
    if (path[1]) fieldType(owner.ref, path[1], scope);
    return path[1] ? failed(span) : inline({ value: path[0]!.text, type: owner.ref }, span, scope);
  }
  const start = inner(target);
  const type = path.reduce((outer, name) => fieldType(outer, name, scope), start.type);
  const names = path.map(({ text }) => text);
  return { node: { kind: "field", at: scope.namespace.at(span), target: start.node, path: names }, type, span };
}

export function checkMember(owner: EnumEntity, member: Token, { report }: TypeScope): boolean {
  const { members, syntax } = owner;
  report.index?.refer(member, partNamed(owner, member.text));
  if (members.has(member.text)) return true;
  if (!syntax.unread.has(member.text)) {
    const help = report.suggest(member.text, members) ?? `its members are ${listed(members, "and")}`;
    report.error(member, "UnknownEnumMember", `${syntax.name.text} has no member ${member.text}`, help);
  }
  return false;
}

function fieldType(outer: TypeRef, name: Token, { namespace, report }: TypeScope): TypeRef {
  if (isUnknown(outer)) return UNKNOWN;
  const entity = namespace.compilation.entities.get(outer);
  const declared = entity?.kind === "type" ? entity.fields : undefined;
  report.index?.refer(name, partNamed(entity, name.text));
  const builtin = BUILTIN_RECORDS.get(outer);
  const field = declared?.get(name.text)?.field ?? builtin?.find((each) => each.name === name.text);
  if (field || entity?.syntax.unread.has(name.text)) return field?.type_ref ?? UNKNOWN;
  const known = declared ? [...declared.keys()] : builtin?.map((each) => each.name);
  const help = known
    ? report.suggest(name.text, known) ?? `its fields are ${listed(known, "and")}`
    : fieldlessHelp(outer);
  report.error(name, "UnknownExpressionField", `${describe(outer)} has no field ${name.text}`, help);
  return UNKNOWN;
}

function fieldlessHelp(type: TypeRef): string {
  if (presentOf(type)) return "open the Optional first: if present value as name";
  if (type === JSON_TYPE) return "a Json is opaque: declare a type with the fields that you need";
  if (itemOf(type)) {
    return "go through the list: [item.field for item in items], or length(items) to count";
  }
  return type === UNTYPED ? "add gives to the declaration that this comes from" : "only a record has fields";
}

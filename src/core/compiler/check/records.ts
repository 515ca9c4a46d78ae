import type { NamedExpression } from "../../air/model.ts";
import type * as Tree from "../syntax/tree.ts";
import { listed } from "../wording.ts";
import { distinct } from "./distinct.ts";
import { type Entity, partNamed, type RecordEntity } from "./entities.ts";
import { type CheckInner, inline } from "./names.ts";
import { failed, type Typed, type TypeScope } from "./scope.ts";
import { describe, isUnknown } from "./types.ts";

const isRecord = (entity: Entity): entity is RecordEntity => entity.kind === "type";

/** The resulting node lists every field in declared order, with the defaults filled in. */
export function checkRecord(written: Tree.ExpressionOf<"record">, scope: TypeScope, inner: CheckInner): Typed {
  const { span } = written;
  const record = scope.namespace.resolve(written.type, {
    noun: "record type",
    code: "UnknownRecordType",
    is: isRecord,
  });
  const given = checkGivenFields(record, written.fields, scope, inner);
  if (!record) return failed(span);
  const fields: NamedExpression[] = [];
  const missing: string[] = [];
  for (const [name, { field, fallback }] of record.fields) {
    scope.report.charge(span, name.length);
    if (given.has(name)) fields.push(given.get(name)!);
    else if (fallback === undefined) missing.push(name);
    else fields.push({ name, value: inline({ value: fallback, type: field.type_ref }, span, scope).node });
  }
  if (missing.length > 0) {
    const message = `this ${written.type.text} lacks ${listed(missing, "and")}`;
    scope.report.error(written.type, "MissingRecordField", message, `add: ${missing[0]} as VALUE`);
  }
  return {
    node: { kind: "record", at: scope.namespace.at(span), type_ref: record.ref, fields },
    type: record.ref,
    span,
  };
}

export function checkCopy(written: Tree.ExpressionOf<"copy">, scope: TypeScope, inner: CheckInner): Typed {
  const { span } = written;
  const { node: source, type } = inner(written.source);
  const entity = scope.namespace.compilation.entities.get(type);
  const record = entity && isRecord(entity) ? entity : undefined;
  if (!record && !isUnknown(type)) {
    const message = `copy works on a record, and here it has ${describe(type)}`;
    scope.report.error(written.source.span, "InvalidExpressionOperandType", message, "copy a value of a declared type");
  }
  const fields = [...checkGivenFields(record, written.fields, scope, inner).values()];
  if (!record) return failed(span);
  return { node: { kind: "copy", at: scope.namespace.at(span), type_ref: type, source, fields }, type, span };
}

function checkGivenFields(
  record: RecordEntity | undefined,
  written: Tree.Named[],
  scope: TypeScope,
  inner: CheckInner,
): Map<string, NamedExpression> {
  const { report } = scope;
  const given = new Map<string, NamedExpression>();
  for (const [name, field] of distinct(written, "DuplicateRecordField", report)) {
    report.index?.refer(field.name, partNamed(record, name));
    const value = inner(field.value);
    const wanted = record?.fields.get(name)?.field.type_ref;
    if (wanted !== undefined) {
      given.set(name, { name, value: scope.require(value, wanted, `${name} is`, "RecordFieldTypeMismatch") });
    } else if (record && !record.syntax.unread.has(name)) {
      const help = report.suggest(name, record.fields.keys()) ??
        `its fields are ${listed(record.fields.keys(), "and")}`;
      report.error(field.name, "UnknownRecordField", `${record.syntax.name.text} has no field ${name}`, help);
    }
  }
  return given;
}

import { brokenConstraint } from "../../air/broken_constraint.ts";
import type { FieldConstraints, TypeRef, Value } from "../../air/model.ts";
import { itemOf, presentOf, TEXT } from "../../air/refs.ts";
import type { Report } from "../report.ts";
import type * as Tree from "../syntax/tree.ts";
import { evaluate, isCapitalisedName, isLiteral, stringOf, wholeNumber } from "./constants.ts";
import { distinct } from "./distinct.ts";
import type { RecordEntity } from "./entities.ts";
import type { Namespace } from "./namespace.ts";
import { describe, fits, isNumber, isUnknown } from "./types.ts";

type Option = Tree.Field["options"][number];

/** Resolves a record's fields, with their constraints and defaults. */
export function resolveFields({ syntax, fields }: RecordEntity, namespace: Namespace): void {
  for (const [name, written] of distinct(syntax.fields, "DuplicateDefinition", namespace.report)) {
    const type = namespace.type(written.type);
    namespace.report.index?.define(written.name);
    const constraints = checkConstraints(written, type, namespace.report);
    const option = written.options.find((each) => each.name.text === "default");
    fields.set(name, {
      field: { at: namespace.at(written.name), name, type_ref: type, constraints },
      fallback: option && checkDefault(option.value, { name, type, constraints }, namespace),
    });
  }
}

function checkConstraints({ name, options }: Tree.Field, type: TypeRef, report: Report): FieldConstraints {
  const constraints: FieldConstraints = {};
  if (isUnknown(type)) return constraints;
  for (const option of options) Object.assign(constraints, checkConstraint(option, constrainedType(type), report));
  const { min = -Infinity, max = Infinity, min_length = 0, max_length = Infinity } = constraints;
  if (min <= max && min_length <= max_length) return constraints;
  const message = `no value of ${name.text} can keep its bounds`;
  report.error(name, "InvalidFieldConstraint", message, "make the lower bound no greater than the upper one");
  return {};
}

/** The constraints of an Optional apply to its value. */
function constrainedType(type: TypeRef): TypeRef {
  const value = presentOf(type);
  return value ? constrainedType(value) : type;
}

function checkConstraint(option: Option, type: TypeRef, report: Report): FieldConstraints {
  const { name, value, upTo } = option;
  const refuse = (message: string, help: string): FieldConstraints => {
    report.error(name, "InvalidFieldConstraint", message, help);
    return {};
  };
  const misplaced = (needs: string): FieldConstraints =>
    refuse(`${name.text} is for ${needs}, and this field is ${describe(type)}`, "remove it, or change the type");
  switch (name.text) {
    case "format":
      if (type !== TEXT) return misplaced("Text");
      if (stringOf(value) === "digits") return { format: "digits" };
      return refuse("there is no such format", 'the only one is: format "digits"');
    case "length": {
      if (type !== TEXT && !itemOf(type)) return misplaced("Text or a list");
      const least = wholeNumber(option, 0, "InvalidFieldConstraint", report);
      const most = upTo ? wholeNumber({ name, value: upTo }, 0, "InvalidFieldConstraint", report) : least;
      return { min_length: least, max_length: most };
    }
    case "min":
    case "max":
      if (!isNumber(type)) return misplaced("a number");
      if (value.kind === "literal" && fits(value.type, type)) return { [name.text]: value.value };
      return refuse(`${name.text} is a literal of the field's type, ${describe(type)}`, "write it in digits");
    default:
      return {};
  }
}

function checkDefault(
  written: Tree.Expression,
  { name, type, constraints }: { name: string; type: TypeRef; constraints: FieldConstraints },
  namespace: Namespace,
): Value {
  const code = "InvalidFieldDefault";
  const isEmpty = written.kind === "none" || (written.kind === "list" && written.items.length === 0);
  if (!isEmpty && !isLiteral(written) && !isCapitalisedName(written)) {
    const message = 'a default is a scalar, an enum member, a constant, date("…"), none(T) or []';
    namespace.report.error(written.span, code, message, "write the value out, or give it in each record");
    return null;
  }
  const constant = evaluate(written, { type, subject: `${name} is`, code }, namespace);
  const broken = constant && brokenConstraint(constraints, constant.value);
  if (broken) {
    namespace.report.error(written.span, code, `${name} ${broken}`, "change the default, or the constraint");
  }
  return constant?.value ?? null;
}

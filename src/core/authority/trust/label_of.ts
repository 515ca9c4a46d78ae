import type { Builtin } from "../../air/builtins.ts";
import type { Expression } from "../../air/model.ts";
import { fieldLabel, join, type Label, outer, recordLabel, whole } from "./labels.ts";

type LabelOfName = (name: string) => Label;

/** These builtins pass their items through unchanged, so a record among them keeps the labels of its fields. */
const KEEP_ITEMS: Builtin[] = ["some", "concat", "first", "unique"];

/** The label of what an expression computes. It needs no values, so a run and `inspect` share it. */
export function labelOf(node: Expression, labelOfName: LabelOfName): Label {
  if (node.kind === "literal") return undefined;
  if (node.kind === "name") return labelOfName(node.name);
  const of = (inner: Expression): Label => labelOf(inner, labelOfName);
  const ofAll = (nodes: Expression[]): Label => nodes.reduce<Label>((label, each) => join(label, of(each)), undefined);
  switch (node.kind) {
    case "field":
      return node.path.reduce(fieldLabel, of(node.target));
    case "unary":
      return whole(of(node.operand));
    case "json":
      return whole(of(node.value));
    case "chain":
      return whole(node.steps.reduce((label, { operand }) => join(label, of(operand)), of(node.first)));
    case "builtin": {
      const operands = ofAll(node.arguments);
      return KEEP_ITEMS.includes(node.name) ? operands : whole(operands);
    }
    case "template":
      return whole(ofAll(node.parts));
    case "list":
      return ofAll(node.items);
    case "comprehension": {
      // Like the condition of an `if`, the filter only selects items, so its label is not added to them.
      const collection = of(node.collection);
      const item = labelOf(node.item, (name) => name === node.variable ? collection : labelOfName(name));
      return join(outer(collection), item);
    }
    case "record":
      return recordLabel(node.fields.map(({ name, value }) => [name, of(value)]));
    case "copy": {
      const source = of(node.source);
      const written = node.fields.map(({ name, value }) => [name, of(value)] as const);
      const kept = source?.fields.filter(({ name }) => !node.fields.some((field) => field.name === name)) ?? [];
      return join(outer(source), recordLabel([...kept.map(({ name, label }) => [name, label] as const), ...written]));
    }
  }
}

import type { Expression, Fields, NamedExpression, Value } from "../../air/model.ts";
import { labelOf } from "../../authority/trust/label_of.ts";
import { fieldLabel, type Label, recordLabel } from "../../authority/trust/labels.ts";

/** The names of one block, each with its value and its label. A look-up costs the depth of nesting. */
export class Scope {
  readonly #values = new Map<string, Value>();
  /** Created only when the first label is set, so that trusted data costs nothing. */
  #labels: Map<string, Label> | undefined;

  private constructor(private readonly parent?: Scope) {}

  /** The scope of a call's arguments, which `label` covers as one record. */
  static of(fields: Fields, label?: Label): Scope {
    const scope = new Scope();
    for (const [name, value] of Object.entries(fields)) scope.set(name, value, fieldLabel(label, name));
    return scope;
  }

  /** The scope of an inner block, whose names are gone when it ends. */
  child(): Scope {
    return new Scope(this);
  }

  /** As `child`, with one name in it. */
  with(name: string, value: Value, label: Label): Scope {
    const inner = this.child();
    inner.set(name, value, label);
    return inner;
  }

  set(name: string, value: Value, label?: Label): void {
    this.#values.set(name, value);
    if (label || this.#labels) (this.#labels ??= new Map()).set(name, label);
  }

  get(name: string): Value | undefined {
    const value = this.#values.get(name);
    return value === undefined ? this.parent?.get(name) : value;
  }

  labelOfName(name: string): Label {
    return this.#values.has(name) ? this.#labels?.get(name) : this.parent?.labelOfName(name);
  }

  labelOf(expression: Expression): Label {
    return this.#hasLabels() ? labelOf(expression, (name) => this.labelOfName(name)) : undefined;
  }

  labelOfAll(named: NamedExpression[]): Label {
    return this.#hasLabels() ? recordLabel(named.map(({ name, value }) => [name, this.labelOf(value)])) : undefined;
  }

  #hasLabels(): boolean {
    return this.#labels !== undefined || (this.parent !== undefined && this.parent.#hasLabels());
  }
}

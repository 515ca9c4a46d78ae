import { brokenConstraint } from "../../air/broken_constraint.ts";
import { checkValue } from "../../air/check_value.ts";
import { toPlain } from "../../air/encode.ts";
import type { Expression, Node, Value } from "../../air/model.ts";
import type { Program } from "../../air/program.ts";
import { placeOf } from "../../air/refs.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { applyBuiltin } from "./builtins.ts";
import { asBoolean, asList, asNumber, asText, fieldOf, illTyped } from "./operands.ts";
import { append, applyOperator } from "./operators.ts";
import type { Scope } from "./scope.ts";
import { weigh, Weight } from "./weigh.ts";

interface Context {
  program: Program;
  maxLoopTurns: number;
}

type Work = Generator<void, Value>;
type Of<Kind extends Expression["kind"]> = Expression & { kind: Kind };

/** About a millisecond of work, counted in nodes evaluated and in items or characters read. */
const EFFORT_BETWEEN_YIELDS = 10_000;

/** Computes an expression. It yields during long work, so that its driver can stop the run or let others proceed. */
export function evaluate(expression: Expression, scope: Scope, context: Context): Work {
  return new Evaluation(context).value(expression, scope);
}

class Evaluation {
  #effort = 0;

  constructor(private readonly context: Context) {}

  *value(node: Expression, scope: Scope): Work {
    if (++this.#effort > EFFORT_BETWEEN_YIELDS) {
      this.#effort = 0;
      yield;
    }
    switch (node.kind) {
      case "literal":
        return node.value;
      case "name": {
        const value = scope.get(node.name);
        return value === undefined ? illTyped(node) : value;
      }
      case "field": {
        const target = yield* this.value(node.target, scope);
        return node.path.reduce((value, name) => fieldOf(value, name, node), target);
      }
      case "unary": {
        const operand = yield* this.value(node.operand, scope);
        return node.operator === "not" ? !asBoolean(operand, node) : 0 - asNumber(operand, node);
      }
      case "chain":
        return yield* this.#chain(node, scope);
      case "builtin": {
        const operands: Value[] = [];
        for (const argument of node.arguments) operands.push(this.#read(yield* this.value(argument, scope), node));
        return this.#read(applyBuiltin(node, operands), node);
      }
      case "json": {
        const value = this.#read(yield* this.value(node.value, scope), node);
        const { program } = this.context;
        return checkValue(program, node.type_ref, value)
          ? illTyped(node)
          : toPlain(program.types.of(node.type_ref), value);
      }
      case "template": {
        let text = "";
        for (const part of node.parts) text = append(text, asText(yield* this.value(part, scope), part), node);
        return text;
      }
      case "list":
        return yield* this.#list(node, scope);
      case "comprehension":
        return yield* this.#comprehension(node, scope);
      case "record":
      case "copy":
        return yield* this.#record(node, scope);
    }
  }

  *#chain({ first, steps }: Of<"chain">, scope: Scope): Work {
    let left = yield* this.value(first, scope);
    for (const step of steps) {
      if (step.operator === "and" && !asBoolean(left, step)) continue;
      if (step.operator === "or" && asBoolean(left, step)) continue;
      left = applyOperator(step, left, this.#read(yield* this.value(step.operand, scope), step));
    }
    return left;
  }

  *#list(node: Of<"list">, scope: Scope): Work {
    const items: Value[] = [];
    const weight = new Weight(node);
    for (const item of node.items) {
      items.push(yield* this.value(item, scope));
      weight.add(items.at(-1)!);
    }
    return items;
  }

  *#comprehension(node: Of<"comprehension">, scope: Scope): Work {
    const collection = asList(yield* this.value(node.collection, scope), node);
    if (collection.length > this.context.maxLoopTurns) throw tooManyTurns(this.context.maxLoopTurns, node);
    const items: Value[] = [];
    const weight = new Weight(node);
    const inner = scope.child();
    for (const each of collection) {
      inner.set(node.variable, each);
      if (node.filter && !asBoolean(yield* this.value(node.filter, inner), node.filter)) continue;
      items.push(yield* this.value(node.item, inner));
      weight.add(items.at(-1)!);
    }
    return items;
  }

  /** Fields are evaluated in source order and stored in declaration order, so that equal records print the same. */
  *#record(node: Of<"record" | "copy">, scope: Scope): Work {
    const source = node.kind === "copy" ? yield* this.value(node.source, scope) : null;
    const written = new Map<string, { value: Value; node: Node }>();
    const weight = new Weight(node);
    for (const field of node.fields) {
      const value = yield* this.value(field.value, scope);
      weight.add(value, field.name);
      written.set(field.name, { value, node: field.value });
    }
    const type = this.context.program.types.of(node.type_ref);
    if (type.kind !== "record") return illTyped(node);
    this.#effort += type.fields.length;
    return Object.fromEntries(type.fields.map(({ name, constraints }) => {
      const field = written.get(name);
      if (!field) {
        const kept = fieldOf(source, name, node);
        weight.add(kept, name);
        return [name, kept];
      }
      const broken = brokenConstraint(constraints, this.#read(field.value, node));
      if (!broken) return [name, field.value];
      throw new ToubaError("FieldConstraintViolation", `${type.name}.${name} ${broken}`, {
        help: "test the value with `if` before building the record, or loosen the field's constraint",
        place: placeOf(field.node),
      });
    }));
  }

  /** Adds the cost of reading a whole operand to the effort. */
  #read(value: Value, node: Node): Value {
    if (typeof value === "string") this.#effort += value.length >> 4;
    else if (typeof value === "object" && value !== null) this.#effort += weigh(value, node).items;
    return value;
  }
}

function tooManyTurns(limit: number, node: Node): ToubaError {
  return new ToubaError("LoopIterationLimitExceeded", `a comprehension would turn more than ${limit} times`, {
    help: "give it a shorter list, or raise --max-loop-iterations",
    place: placeOf(node),
    facts: { allowed: limit },
  });
}

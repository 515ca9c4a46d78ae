import * as fc from "fast-check";

type Below = (count: number) => number;
type Names = [name: string, type: string][];

const SCALARS = ["Int", "Float", "Text", "Boolean", "Date", "Mood"];
const TYPES = [
  ...SCALARS,
  "Point",
  "List of Int",
  "List of Float",
  "List of Text",
  "List of Point",
  "List of List of Int",
  "Optional of Int",
  "Optional of Point",
];

const LITERALS: Record<string, string[]> = {
  Int: ["0", "1", "7", "-3", "Seven"],
  Float: ["0.5", "-2.25", "3"],
  Text: ['""', '"a # b"', '"é{\\n"'],
  Boolean: ["true", "false"],
  Date: ['date("2024-02-29")', 'date("1999-12-31")'],
  Mood: ["Mood.calm", "Mood.keen"],
  Point: ["record Point { x as 1 }"],
};

const PRELUDE = `module generated
define Seven as Int = 7
enum Mood
    calm
    keen
type Point
    x is Int
    y is Float default 0.5
    label is Optional of Text default none(Text)
`;

/** Writes a random program. One choice in `slipOdds` ignores the type that is wanted; at 0, none does. */
class Writer {
  #count = 0;
  #routines: { name: string; takes: string; gives: string }[] = [];

  constructor(private below: Below, private slipOdds: number) {}

  program() {
    const routines = ["function", "function", "skill", "skill"].map((kind) => this.#routine(kind));
    return PRELUDE + routines.join("");
  }

  #pick<T>(items: T[]): T {
    return items[this.below(items.length)];
  }

  #slips() {
    return this.slipOdds > 0 && this.below(this.slipOdds) === 0;
  }

  #routine(kind: string) {
    const routine = { name: `R${this.#routines.length}`, takes: this.#pick(TYPES), gives: this.#pick(TYPES) };
    const names: Names = [["given", routine.takes]];
    const isEntry = this.#routines.length === 3;
    const first = isEntry ? `bind given as ${routine.takes} = ${this.#value(routine.takes, [], 2)}\n` : "";
    const statements = this.#statements(names, routine.gives, 2);
    const last = kind === "skill" && this.below(3) === 0
      ? `bind last as ${this.#slips() ? this.#pick(TYPES) : routine.gives}`.replace(
        /as (.*)/,
        (written, type) => `${written} = ${this.#value(type, names, 2)}\n`,
      )
      : `give ${this.#value(routine.gives, names, 3)}\n`;
    const clause = isEntry ? "uses R2" : `takes given as ${routine.takes}`;
    this.#routines.push(routine);
    const body = first + statements + (this.#slips() && statements ? "" : last);
    return `${kind} ${routine.name}\n${indent(`${clause}\ngives ${routine.gives}\ndo\n${indent(body)}`)}`;
  }

  /** Adds what it defines to `names`. */
  #statements(names: Names, gives: string, depth: number): string {
    const value = (type: string) => this.#value(type, names, 2);
    const block = (mayGive: boolean, ...added: Names) => {
      const inner = [...names, ...added];
      const statements = this.#statements(inner, gives, depth - 1);
      const last = mayGive ? "give" : `bind v${this.#count++} as ${gives} =`;
      return indent(`${statements}${last} ${this.#value(gives, inner, 2)}\n`);
    };
    return Array.from({ length: this.below(3) }, () => {
      const [name, type] = [`v${this.#count++}`, this.#pick(TYPES)];
      const callee = this.#pick(this.#routines);
      const defining = (defined: string, text: string) => (names.push([name, defined]), text);
      const choices = [
        () => defining(type, `bind ${name} as ${type} = ${value(type)}\n`),
        () => defining(callee.gives, `${callee.name}\n    with given as ${value(callee.takes)}\n    into ${name}\n`),
        () => `if ${value("Boolean")}\n${block(true)}else if ${value("Boolean")}\n${block(false)}`,
        () =>
          `if present ${value(`Optional of ${type}`)} as ${name}\n${block(true, [name, type])}else\n${block(false)}`,
        () => `for ${name} in concat([${value(type)}], ${value(`List of ${type}`)})\n${block(false, [name, type])}`,
        () => `match ${value("Mood")}\n${indent(`case Mood.keen\n${block(true)}case Mood.calm\n${block(false)}`)}`,
      ];
      return this.#pick(choices.filter((_, index) => index === 1 ? callee : index === 0 || depth > 0))();
    }).join("");
  }

  #value(wanted: string, names: Names, depth: number): string {
    // A Float where an Int belongs is the slip that a checker most easily lets through.
    const type = this.#slips() ? this.#pick([this.#pick(TYPES), wanted.replace("Int", "Float")]) : wanted;
    const of = (inner: string, added: Names = []) => this.#value(inner, [...names, ...added], depth - 1);
    const binary = (operand: string, ...signs: string[]) => () =>
      `(${of(operand)} ${this.#pick(signs)} ${of(operand)})`;
    const [, wrapper, inner] = type.match(/^(List|Optional) of (.*)/) ?? [];
    const leaves = [
      ...names.filter(([, each]) => each === type).map(([name]) => name),
      ...LITERALS[type] ?? [wrapper === "List" ? `[${of(inner)}]` : `none(${inner})`],
    ];
    if (depth <= 0 || this.below(5) === 0) return this.#pick(leaves);
    const item = `v${this.#count++}`;
    const forms: Record<string, (() => string)[]> = {
      Int: [
        binary("Int", "+", "-", "*"),
        () => `(${of("Int")} ${this.#pick(["//", "%"])} (${of("Int")} + 1))`,
        () => `-${of("Int")}`,
        () => `sum(${this.#pick(["[]", of("List of Int")])})`,
        () => `(${of("Point")}).x`,
      ],
      Float: [
        binary("Float", "+", "*"),
        () => `(${of("Int")} / (${of("Float")} + 1))`,
        () => `sum(${of("List of Float")})`,
        () => `(${of("Point")}).y`,
      ],
      Text: [
        binary("Text", "++"),
        () => `text(${of(this.#pick(SCALARS))})`,
        () => `f"{{ {${of("Text")}} #"`,
        () => `join(sort(${of("List of Text")}), ${of("Text")})`,
      ],
      Boolean: [
        binary("Boolean", "and", "or"),
        binary(this.#pick(["Int", "Float", "Date"]), "<", ">="),
        binary(this.#pick([...SCALARS, "Point", "List of Int"]), "==", "!="),
        () => `not ${of("Boolean")}`,
      ],
      Point: [
        () => `record Point { y as ${of("Float")}, x as ${of("Int")} }`,
        () => `copy (${of("Point")}) { label as ${of("Optional of Text")} }`,
      ],
      List: [
        () => `[${of(inner)}, ${of(inner)}]`,
        () => `concat(${this.#pick(["[]", of(type)])}, ${of(type)})`,
        () =>
          `[${of(inner, [[item, "Int"]])} for ${item} in ${of("List of Int")} if ${of("Boolean", [[item, "Int"]])}]`,
      ],
      Optional: [() => `some(${of(inner)})`],
    };
    return this.#pick(forms[wrapper ?? type] ?? [() => this.#pick(leaves)])();
  }
}

function indent(lines: string) {
  return lines.replace(/^(?=.)/gm, "    ");
}

/** A source of choices that its seed replays. */
export const choices = fc.integer({ min: 1, max: 2 ** 31 - 2 }).map((seed): Below => (count) => {
  seed = seed * 48271 % (2 ** 31 - 1);
  return Math.floor(seed / 7) % count;
});

/** Programs whose entry `R3` takes nothing and calls no tool. */
export function programs(slipOdds = 0) {
  return choices.map((below) => new Writer(below, slipOdds).program());
}

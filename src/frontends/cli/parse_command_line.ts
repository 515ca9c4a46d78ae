import { nearest } from "../../core/errors/nearest.ts";
import { type Command, type Flag, takesValue, usageError } from "./command.ts";

type Arguments = Parameters<Command["run"]>;

/** Reads what follows a command's name. No message repeats a value: it may be a secret typed in the wrong place. */
export async function parseCommandLine(name: string, command: Command, args: string[]): Promise<Arguments> {
  const seeHelp = `see: touba ${name} --help`;
  const declared = new Map(Object.entries(command.flags));
  const options = Object.fromEntries(
    [...declared].map(([key, flag]) => [key, { type: takesValue(flag) ? "string" as const : "boolean" as const }]),
  );
  const given = new Map<string, string[]>();
  const operands: string[] = [];
  let collecting = operands;

  // Loading node:util would be a third of the time that `touba version` takes.
  const parsed = args.length > 0 &&
    (await import("node:util")).parseArgs({ args, options, strict: false, tokens: true });
  for (const token of parsed ? parsed.tokens : []) {
    if (token.kind === "positional") collecting.push(token.value);
    else if (token.kind === "option-terminator") collecting = operands;
    else {
      const flag = declared.get(token.name);
      if (!flag) {
        const near = nearest(token.name, declared.keys());
        const passesOn = command.operands?.includes("[ARGS...]") && operands.length > 0;
        const otherwise = passesOn ? `put -- before the flags that are for the client; ${seeHelp}` : seeHelp;
        const help = near ? `did you mean --${near}?` : otherwise;
        throw usageError(`touba ${name} has no flag ${token.rawName}`, help);
      }
      const swallowedFlag = !token.inlineValue && token.value?.startsWith("--");
      if (takesValue(flag) && (!token.value || swallowedFlag)) {
        throw usageError(`--${token.name} needs a value`, seeHelp);
      }
      if (!takesValue(flag) && token.value !== undefined) throw usageError(`--${token.name} takes no value`, seeHelp);
      if (given.has(token.name) && !flag.repeats) throw usageError(`--${token.name} is given twice`, "give it once");
      const values = [...given.get(token.name) ?? [], token.value ?? ""];
      given.set(token.name, values);
      collecting = flag.repeats ? values : operands;
    }
  }

  const operandValues = readOperands(name, command.operands, operands, seeHelp);
  const flags = [...declared].map(([key, flag]) => {
    if (flag.required && !given.has(key)) throw usageError(`touba ${name} needs --${key}`, seeHelp);
    return [key, readFlag(key, flag, given.get(key) ?? [])];
  });
  return [operandValues, Object.fromEntries(flags)] as Arguments;
}

function readOperands(name: string, expected: readonly string[], given: string[], help: string): unknown[] {
  const missing = expected.find((operand, index) => !operand.startsWith("[") && index >= given.length);
  if (missing) throw usageError(`touba ${name} needs ${missing}`, help);
  if (given.length > expected.length && !expected.at(-1)?.includes("...")) {
    throw usageError(`touba ${name} takes ${expected.join(" ") || "no operand"}, and was given more`, help);
  }
  return expected.map((operand, index) => operand.includes("...") ? given.slice(index) : given[index]);
}

function readFlag(key: string, flag: Flag, texts: string[]): unknown {
  if (!takesValue(flag)) return texts.length > 0;
  const values = texts.map((text) => readValue(key, flag, text));
  return flag.repeats ? values : values[0];
}

function readValue(key: string, { choices, atLeast }: Flag, text: string): string | number {
  if (choices && !choices.includes(text)) {
    const near = nearest(text, choices);
    throw usageError(`--${key} is one of ${choices.join(", ")}`, near ? `did you mean ${near}?` : "choose one of them");
  }
  if (atLeast === undefined) return text;
  if (/^\d{1,15}$/.test(text) && Number(text) >= atLeast) return Number(text);
  throw usageError(`--${key} is a whole number of at least ${atLeast}`, "write it in digits, with no unit");
}

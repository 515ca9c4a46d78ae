import { ToubaError } from "../../core/errors/touba_error.ts";

export interface Flag {
  help: string;
  /** What the help calls the flag's value: `FILE`. A flag with neither this nor `choices` is a switch. */
  value?: string;
  choices?: readonly string[];
  required?: true;
  /** May be given several times, or once before several words: `--expose A B`. */
  repeats?: true;
  /** A whole number of at least this much. */
  atLeast?: number;
}

export type Flags = Record<string, Flag>;

type OneValue<F extends Flag> = F extends { choices: readonly (infer Choice)[] } ? Choice
  : F extends { atLeast: number } ? number
  : string;

type FlagValue<F extends Flag> = F extends { repeats: true } ? OneValue<F>[]
  : F extends { required: true } ? OneValue<F>
  : F extends { value: string } | { choices: readonly string[] } ? OneValue<F> | undefined
  : boolean;

export type FlagValues<F extends Flags> = { [Name in keyof F]: FlagValue<F[Name]> };

type OperandValues<Names extends readonly string[]> = {
  [Index in keyof Names]: Names[Index] extends `${string}...${string}` ? string[]
    : Names[Index] extends `[${string}]` ? string | undefined
    : string;
};

/** What a command accepts and does. Parsing, `--help` and suggestions all come from this one description. */
export interface Command<Operands extends readonly string[] = readonly string[], F extends Flags = Flags> {
  /** `FILE` is required and `[FILE]` optional; a last `FILE...` or `[FILE...]` takes the rest. */
  operands: Operands;
  flags: F;
  example: string;
  /** Returns the exit status; nothing means 0. A thrown `ToubaError` is shown and exits 1. */
  run(operands: OperandValues<Operands>, flags: FlagValues<F>): number | void | Promise<number | void>;
}

export function defineCommand<const Operands extends readonly string[], const F extends Flags>(
  command: Command<Operands, F>,
): Command {
  return command as unknown as Command;
}

/** A wrong command line, which exits 2. */
export function usageError(message: string, help: string): ToubaError {
  return new ToubaError("InvalidCommandLine", message, { help });
}

export function takesValue(flag: Flag): boolean {
  return flag.value !== undefined || flag.choices !== undefined;
}

/** The exit status of a command that was interrupted. */
export const EXIT_CANCELLED = 5;

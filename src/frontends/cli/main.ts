import { asToubaError } from "../../core/errors/as_touba_error.ts";
import { nearest } from "../../core/errors/nearest.ts";
import { findLink } from "../../platform/sandbox/supervisor/gateway/link.ts";
import { usageError } from "./command.ts";
import { COMMANDS, PERMISSIONS } from "./commands.ts";
import { commandHelp, overview } from "./help.ts";
import { parseCommandLine } from "./parse_command_line.ts";
import { note, print, report } from "./terminal.ts";

const HELP_FLAGS = ["--help", "-h"];

/** Runs one command line and returns its exit status. */
export async function main(args: string[]): Promise<number> {
  const wantsBacktrace = Deno.env.has("TOUBA_BACKTRACE");
  try {
    return await dispatch(args) ?? 0;
  } catch (thrown) {
    const error = asToubaError(thrown);
    report(error.diagnostics);
    if (wantsBacktrace && error.cause instanceof Error) note(error.cause.stack?.match(/^ +at .*/gm)?.join("\n") ?? "");
    return error.code === "InvalidCommandLine" ? 2 : 1;
  }
}

async function dispatch(args: string[]): Promise<number | void> {
  const [first = "--help", second = ""] = args;
  if (first === "help") return await dispatch([...args.slice(1), "--help"]);
  if (first === "--version" || first === "-V") return await dispatch(["version"]);
  if (HELP_FLAGS.includes(first)) return print(overview());

  const names = Object.keys(COMMANDS);
  const name = [`${first} ${second}`, first].find((candidate) => names.includes(candidate));
  if (name === undefined) {
    const isGroup = names.some((each) => each.startsWith(`${first} `));
    if (isGroup && HELP_FLAGS.includes(second)) return print(overview(first));
    throw isGroup ? unknownSubcommand(first, second, names) : unknownCommand(first, names);
  }

  const link = name === "mcp serve" ? findLink() : undefined;
  if (link) {
    const { connectToOutside } = await import("../../platform/sandbox/supervisor/gateway/connect.ts");
    return await connectToOutside(link, args.slice(2));
  }

  const { keeps, load } = COMMANDS[name]!;
  const command = (await load()).default;
  const rest = args.slice(name.split(" ").length);
  const ownArguments = rest.includes("--") ? rest.slice(0, rest.indexOf("--")) : rest;
  if (ownArguments.some((argument) => HELP_FLAGS.includes(argument))) return print(commandHelp(name, command));
  for (const permission of PERMISSIONS) {
    if (!keeps.includes(permission)) Deno.permissions.revokeSync({ name: permission });
  }
  return await command.run(...await parseCommandLine(name, command, rest));
}

function unknownCommand(word: string, names: string[]): Error {
  const near = nearest(word, names.map((name) => name.split(" ")[0]!)) ??
    names.find((name) => name.endsWith(` ${word}`));
  return usageError("touba has no such command", near ? `did you mean: touba ${near}` : "see: touba --help");
}

function unknownSubcommand(group: string, word: string, names: string[]): Error {
  const words = names.filter((name) => name.startsWith(`${group} `)).map((name) => name.slice(group.length + 1));
  const near = nearest(word, words);
  const help = near ? `did you mean: touba ${group} ${near}` : `see: touba ${group} --help`;
  return usageError(`touba ${group} is followed by one of ${words.join(", ")}`, help);
}

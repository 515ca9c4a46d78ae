import type { Command, Flag } from "./command.ts";
import { COMMANDS } from "./commands.ts";
import { table } from "./terminal.ts";

/** The headings of the overview, each with the first words of its commands. */
const JOBS: [heading: string, words: string[]][] = [
  ["Put an agent and its MCP servers behind Touba", ["mcp", "exec"]],
  ["Decide what waits, and see what happened", ["console", "audit", "runs", "marks"]],
  ["Keep keys", ["secret"]],
  ["Review what is allowed", ["inspect", "manifest", "supply-chain"]],
  ["Write a workflow", ["init", "prepare", "check", "fmt", "compile", "handler", "test", "sdk", "schema", "lsp"]],
  ["Run and serve", ["run", "serve", "trigger", "worker", "provider"]],
  ["This installation", ["doctor", "version"]],
];

/** The list of commands, or of those under one word such as `secret`. */
export function overview(group?: string): string {
  const commands = Object.entries(COMMANDS).filter(([name]) => group === undefined || name.startsWith(`${group} `));
  const width = Math.max(...commands.map(([name]) => name.length));
  const jobs = Map.groupBy(commands, ([name]) => JOBS.find(([, words]) => words.includes(name.split(" ")[0]!))?.[0]);
  const sections = JOBS.filter(([job]) => jobs.has(job)).map(([job, words]) => {
    const placeOf = ([name]: [string, unknown]): number => words.indexOf(name.split(" ")[0]!);
    const rows = jobs.get(job)!.toSorted((one, other) => placeOf(one) - placeOf(other));
    return `${job}:\n${table(rows.map(([name, { summary }]) => [name.padEnd(width), summary]), "  ")}`;
  });
  return [
    "Touba runs tools for programs and AI agents, only as far as a reviewed manifest allows.",
    `Usage: touba ${group ? `${group} ` : ""}COMMAND [FLAGS]`,
    ...sections,
    "Every command has --help, with an example. To start: touba mcp adopt, or for a workflow, touba init",
  ].join("\n\n");
}

export function commandHelp(name: string, { operands, flags, example }: Command): string {
  const rows = Object.entries(flags).map(([key, flag]) => [formatFlag(key, flag), flag.help]);
  const required = Object.entries(flags).filter(([, flag]) => flag.required).map(([key, flag]) =>
    formatFlag(key, flag)
  );
  const optional = rows.length > required.length ? ["[FLAGS]"] : [];
  return [
    `${COMMANDS[name]!.summary}.`,
    `Usage: ${["touba", name, ...operands, ...required, ...optional].join(" ")}`,
    ...(rows.length > 0 ? [table(rows, "  ")] : []),
    `Example:\n${example.replace(/^/gm, "  ")}`,
  ].join("\n\n");
}

function formatFlag(key: string, { value, choices, repeats }: Flag): string {
  const shown = value ?? choices?.join("|");
  return shown === undefined ? `--${key}` : `--${key} ${shown}${repeats ? "..." : ""}`;
}

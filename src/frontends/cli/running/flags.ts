import type { Code } from "../../../core/errors/codes.ts";
import { readStdin, readText } from "../../../platform/files/read_text.ts";
import type { HostOptions } from "../../../host/open_host.ts";
import type { Budgets } from "../../../host/run_spec.ts";
import { deferJsonc, type JsonDocument, parseJsonc } from "../../../core/json/jsonc.ts";
import { MAX_VALUE_ITEMS } from "../../../core/limits.ts";
import { type Flags, type FlagValues, usageError } from "../command.ts";
import { note } from "../terminal.ts";
import { printableLine } from "../../../core/errors/printable.ts";

export const LOG_FLAGS = {
  "handler-logs": { help: "Print what handlers print, and their exceptions, with secrets masked" },
} as const satisfies Flags;

/** The files of a run, for every command that opens a program. */
export const HOST_FLAGS = {
  "manifest": { value: "FILE", help: "The reviewed manifest that binds tools to handlers" },
  "secrets": { value: "FILE", help: "The profile that resolves secret handles" },
  "project": { value: "DIR", help: "Run a project, in place of PROGRAM" },
  "profile": { value: "NAME", help: "The project's profile (default: its default_profile)" },
  "run-plan": { value: "FILE", help: "Run a plan that touba prepare wrote, in place of PROGRAM" },
  "supply-chain-lock": { value: "FILE", help: "Refuse if anything has drifted from this lock" },
  "require-supply-chain-lock": { help: "Refuse unless there is an approved lock" },
  "agent-decision-provider": { value: "FILE", help: "The trusted module that decides for agents" },
  "agent-decision-timeout-ms": { value: "N", atLeast: 1, help: "How long one decision may take (default 120000)" },
  "state": { value: "FILE", help: "The journal (default .touba/state/runs.sqlite), or none" },
  ...LOG_FLAGS,
} as const satisfies Flags;

export function hostOptions(program: string | undefined, flags: FlagValues<typeof HOST_FLAGS>): HostOptions {
  const sources = [program, flags.project, flags["run-plan"]].filter((source) => source !== undefined);
  // A manifest's servers need no program.
  if (sources.length > 1 || (sources.length === 0 && flags.manifest === undefined)) {
    throw usageError("name one thing to run", "give a PROGRAM (an AIR or a .tb file), or --project, or --run-plan");
  }
  return {
    program,
    manifest: flags.manifest,
    secrets: flags.secrets,
    project: flags.project,
    profile: flags.profile,
    runPlan: flags["run-plan"],
    supplyChainLock: flags["supply-chain-lock"],
    requireSupplyChainLock: flags["require-supply-chain-lock"],
    provider: flags["agent-decision-provider"],
    providerTimeoutMs: flags["agent-decision-timeout-ms"],
    state: flags.state,
    handlerLogs: flags["handler-logs"],
    onProfile: (profile) => note(`using profile ${printableLine(profile)}`),
  };
}

export const BUDGET_FLAGS = {
  "max-run-ms": { value: "N", atLeast: 0, help: "Budget: running time, pauses aside" },
  "max-steps": { value: "N", atLeast: 0, help: "Budget: statements" },
  "max-tool-calls": { value: "N", atLeast: 0, help: "Budget: tool calls" },
  "max-agent-invocations": { value: "N", atLeast: 0, help: "Budget: calls to agents" },
  "max-provider-calls": { value: "N", atLeast: 0, help: "Budget: decisions asked of the provider" },
  "max-tokens": { value: "N", atLeast: 0, help: "Budget: tokens that models read and write" },
  "max-agent-steps": { value: "N", atLeast: 0, help: "Calls that an agent makes before it must answer (default 8)" },
  "max-loop-iterations": { value: "N", atLeast: 0, help: "Turns of one loop (default: while 100, for 100000)" },
} as const satisfies Flags;

export function budgets(flags: FlagValues<typeof BUDGET_FLAGS>): Budgets {
  return {
    limits: {
      max_run_ms: flags["max-run-ms"],
      max_steps: flags["max-steps"],
      max_tool_calls: flags["max-tool-calls"],
      max_agent_invocations: flags["max-agent-invocations"],
      max_provider_calls: flags["max-provider-calls"],
      max_tokens: flags["max-tokens"],
    },
    maxAgentSteps: flags["max-agent-steps"],
    maxLoopIterations: flags["max-loop-iterations"],
  };
}

/** JSON given as `--NAME FILE`, `--NAME -` or `--NAME-json TEXT`. */
export function jsonFlag<Name extends string>(
  flags: { [Key in Name | `${Name}-json`]: string | undefined },
  name: Name,
  code: Code,
): JsonDocument | undefined {
  const [file, text] = [flags[name], flags[`${name}-json`]];
  if (file !== undefined && text !== undefined) {
    throw usageError(`--${name} and --${name}-json are both given`, "give one of them");
  }
  const parse = (json: string, file: string): JsonDocument =>
    name === "inputs" ? deferJsonc(json, { file, code }) : parseJsonc(json, { file, code, maxValues: MAX_VALUE_ITEMS });
  if (text !== undefined) return parse(text, `--${name}-json`);
  if (file === "-") return parse(readStdin(), "standard input");
  return file === undefined ? undefined : parse(readText(file), file);
}

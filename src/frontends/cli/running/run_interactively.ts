import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import { printable } from "../../../core/errors/printable.ts";
import { prettyJson, replaceFile } from "../../../platform/files/write_file.ts";
import type { HostOptions } from "../../../host/open_host.ts";
import { type Beginning, type Finished, runOnce } from "../../../host/run_once.ts";
import { isPause } from "../../../core/runtime/halt.ts";
import { refusedResult, type RunResult } from "../../../core/runtime/result.ts";
import type { Flags, FlagValues } from "../command.ts";
import { note, print, report } from "../terminal.ts";
import { describeNextSteps } from "./describe_questions.ts";
import { jsonFlag } from "./flags.ts";
import { onInterrupt } from "./on_interrupt.ts";
import { terminalPrompter } from "./terminal_prompter.ts";

export const OUTPUT_FLAGS = {
  "output": {
    choices: ["show", "result", "trace", "json"],
    help: "What to print: messages (default), the value, the trace, or all",
  },
  "trace-out": { value: "FILE", help: "Also write the trace there, on failure too" },
} as const satisfies Flags;

/** For every command that starts or continues a run. */
export const INTERACTIVE_FLAGS = {
  ...OUTPUT_FLAGS,
  "human-decisions": { value: "FILE", help: "Decisions given ahead, by approval ref" },
  "human-decisions-json": { value: "TEXT", help: "The same, inline" },
  "user-inputs": { value: "FILE", help: "Answers to ask given ahead, by interaction ref" },
  "user-inputs-json": { value: "TEXT", help: "The same, inline" },
  "human-checkpoint-out": { value: "FILE", help: "On a pause, write a checkpoint that continues the run once" },
  "run-timeout-ms": { value: "N", atLeast: 1, help: "Cancel the run after this long" },
} as const satisfies Flags;

/** What to run; or a result that is already known. */
type Plan = { options: HostOptions; beginning: Beginning } | Finished;

/** Runs from the command line as far as the run can go, prints the result, and returns the exit status. */
export async function runInteractively(
  flags: FlagValues<typeof INTERACTIVE_FLAGS>,
  makePlan: () => Plan | Promise<Plan>,
): Promise<number> {
  try {
    const plan = await makePlan();
    if ("result" in plan) return present(plan, flags);
    const show = (flags.output ?? "show") === "show" ? (text: string): void => print(printable(text)) : undefined;
    const session = {
      humanDecisions: jsonFlag(flags, "human-decisions", "InvalidHumanDecisions"),
      userInputs: jsonFlag(flags, "user-inputs", "InvalidUserInputs"),
      checkpointOut: flags["human-checkpoint-out"],
      timeoutMs: flags["run-timeout-ms"],
      prompter: { ...terminalPrompter(), show },
      signal: onInterrupt(),
    };
    return present(await runOnce(plan.options, plan.beginning, session), flags);
  } catch (thrown) {
    const error = asToubaError(thrown);
    if (error.code === "InvalidCommandLine" || error.code === "InternalError") throw error;
    return present({ result: refusedResult(error), warnings: [] }, flags);
  }
}

export function present(
  { result, warnings, state, isServedNow }: Finished,
  flags: FlagValues<typeof OUTPUT_FLAGS>,
): number {
  const printed = { show: undefined, result: result.result, trace: result.trace, json: result }[flags.output ?? "show"];
  const hasNoValue = flags.output === "result" && result.status !== "success";
  if (printed !== undefined && !hasNoValue) print(printable(JSON.stringify(printed, null, 2)));

  if (isServedNow !== undefined) return presentRecorded(result, isServedNow);
  report([...result.errors, ...warnings]);
  if (result.status === "stopped" || result.status === "cancelled") {
    note(`run ${result.run_id} ${result.status}: ${result.reason}`);
  }
  for (const step of describeNextSteps(result, state)) note(`\n${step}`);
  try {
    if (flags["trace-out"] !== undefined) replaceFile(flags["trace-out"], prettyJson(result.trace));
  } catch (thrown) {
    report(asToubaError(thrown).diagnostics);
    return exitStatus(result) || 1;
  }
  return exitStatus(result);
}

/**
 * A run that calls an MCP server is executed only by the process that serves its client, since that has the servers.
 */
function presentRecorded({ run_id, phase }: RunResult, isServedNow: boolean): number {
  if (phase !== "waiting" && phase !== "resumable") note(`recorded for run ${run_id}, which is ${phase}`);
  else if (isServedNow) note(`recorded for run ${run_id}; the process that serves its client takes it from here`);
  else note(`recorded for run ${run_id}; no process serves its client now, so it waits until the call is repeated`);
  return isServedNow ? 0 : 3;
}

function exitStatus({ status, reason }: RunResult): number {
  return { success: 0, failure: 1, stopped: isPause(reason) ? 3 : 4, cancelled: 5 }[status];
}

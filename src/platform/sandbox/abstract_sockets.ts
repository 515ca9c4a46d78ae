import { helperCommand } from "./helper_command.ts";
import type { ProcessCommand } from "./process_group.ts";
import { ENVIRONMENT_VARIABLE } from "./supervisor/warden/job.ts";

/** An abstract Unix socket, such as the display's, belongs to a network, so a process that shares the machine's has it. */
export function withoutAbstractSockets({ command, args, cwd, env }: ProcessCommand): ProcessCommand {
  const helper = helperCommand("warden/scope_sockets.ts", { [ENVIRONMENT_VARIABLE]: JSON.stringify(env) });
  return { ...helper, args: [...helper.args, command, ...args], cwd };
}

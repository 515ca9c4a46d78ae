import { helperCommand } from "./helper_command.ts";
import type { ProcessCommand } from "./process_group.ts";
import { ENVIRONMENT_VARIABLE } from "./supervisor/warden/job.ts";

/**
 * Blocks abstract Unix sockets, such as the display's. They belong to the network namespace, so a process that shares
 * the machine's network could otherwise reach them.
 */
export function withoutAbstractSockets({ command, args, cwd, env }: ProcessCommand): ProcessCommand {
  const helper = helperCommand("warden/scope_sockets.ts", { [ENVIRONMENT_VARIABLE]: JSON.stringify(env) });
  return { ...helper, args: [...helper.args, command, ...args], cwd };
}

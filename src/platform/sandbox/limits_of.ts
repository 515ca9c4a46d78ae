import { DEFAULT_LIMITS, type Limit, limitIn, type Limits } from "../../core/authority/grants/resource_limits.ts";
import { type DeclaredBinding, refusal } from "./plan_sandbox.ts";

/** Only Linux shows Touba a whole tree of processes, so elsewhere a limit that the binding sets is refused. */
export function limitsOf(bound: DeclaredBinding): Limits | undefined {
  const { sandbox } = bound.binding;
  if (Deno.build.os === "linux") {
    return { max_memory_mb: limitIn(sandbox, "max_memory_mb"), max_processes: limitIn(sandbox, "max_processes") };
  }
  const limit = (Object.keys(DEFAULT_LIMITS) as Limit[]).find((name) => sandbox[name] !== undefined);
  if (!limit) return undefined;
  const message = `has sandbox.${limit}, which Touba can hold only on Linux`;
  throw refusal(bound, "HandlerSandboxScopeUnsupported", message, "remove it, or run on Linux", "sandbox", limit);
}

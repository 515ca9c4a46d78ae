import type { Ref } from "../core/air/model.ts";
import { isCallable } from "../core/air/program.ts";
import { isServerTool } from "../core/authority/servers/server_refs.ts";
import type { RunScope } from "../platform/journal/run_rows.ts";
import type { OpenHost } from "./open_host.ts";

/** The runs that a server with these entries can see and continue. */
export function serverScope({ program, plan }: OpenHost, entries: Ref[]): RunScope {
  const excluded = program.air.declarations.filter(isCallable)
    .filter((callable) => !entries.includes(callable.ref) && !isServerTool(callable)).map(({ ref }) => ref);
  return { service: [program.air.module_ref, plan?.profile].join(" ").trim(), excluded };
}

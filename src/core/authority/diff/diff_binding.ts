import type { Capability } from "../../air/model.ts";
import { type BrokeredSecret, headerOf } from "../grants/brokered_secrets.ts";
import { coversHostEntry } from "../grants/host_list.ts";
import { isUnconfined, layersOf, remoteUrlOf, scopesOpenedBy, UNCONFINED } from "../grants/permissions.ts";
import { DEFAULT_LIMITS, type Limit } from "../grants/resource_limits.ts";
import { PROCESS_KEYS } from "../manifest/binding.ts";
import type { Binding, McpHandler } from "../manifest/manifest.ts";
import { mcpHandlerOf } from "../servers/server_refs.ts";
import { CALL_RULES } from "./diff_call.ts";
import {
  allowances,
  allowList,
  anyChange,
  bound,
  type Change,
  change,
  demands,
  entries,
  fields,
  type ListWording,
  type Rule,
  toggle,
} from "./rules.ts";

/** What a comparison needs from the file system, which the core cannot read itself. */
export interface DiffContext {
  /** Whether the path `inner` stays within `outer`. Both are as a manifest writes them. */
  contains(outer: string, inner: string): boolean;
}

export function diffBinding(context: DiffContext, before: Binding | undefined, after: Binding | undefined): Change[] {
  if (before && after) return binding(context, withProcessOf(after, before), after);
  if (after) return newBinding(context, after);
  return before ? change("narrower", "is no longer bound, so every call is refused") : [];
}

/** A change to a server's process is reported once, under the server, and not again for each binding that calls it. */
function withProcessOf(after: Binding, before: Binding): Binding {
  const [old, now] = [mcpHandlerOf(before), mcpHandlerOf(after)];
  if (before.served === undefined || after.served === undefined || old!.server !== now!.server) return before;
  const process = Object.fromEntries(Object.keys(PROCESS_KEYS).map((key) => [key, after[key as keyof Binding]]));
  return { ...before, ...process, roles: after.roles, handler: { ...now!, tool: old!.tool, wire: old!.wire } };
}

/** A new binding is compared with a copy of itself that is granted nothing, so that each grant is listed. */
function newBinding(context: DiffContext, after: Binding): Change[] {
  const { handler, sandbox } = after;
  if (after.served !== undefined) {
    const { server, tool } = mcpHandlerOf(after)!;
    return change("wider", `is newly bound to ${tool} of the server ${server}`);
  }
  const given = binding(context, {
    ...after,
    handler: { ...handler, env: [] },
    grants: [],
    secrets: [],
    memories: [],
    logs: false,
    trust: after.trust && { ...after.trust, result: undefined },
    sandbox: {
      ...sandbox,
      network_hosts: sandbox.network_hosts && [],
      commands: sandbox.commands && [],
      read_paths: [],
      write_paths: [],
      code_paths: [],
      other_hosts: undefined,
      git_writable: false,
    },
  }, after).filter(({ direction }) => direction === "wider");

  const layers = layersOf(after);
  const text = `is newly bound to ${JSON.stringify([handler.command, ...handler.args])}`;
  if (given.length === 0 && layers.includes("permissions")) return change("neutral", `${text}, and is given nothing`);
  return [...change("wider", isUnconfined(after) ? `${text}, which ${UNCONFINED}` : text), ...given];
}

function binding(context: DiffContext, before: Binding, after: Binding): Change[] {
  const memories = (list: Binding["memories"]): string[] => list.map(({ access, ref }) => `${access} ${ref}`);
  return fields<Binding>({
    handler: handler as Rule<unknown>,
    grants: allowances({
      added: (grant) => `is granted ${grant}${unlisted(after, grant)}`,
      removed: (grant) => `loses the grant ${grant}`,
    }),
    secrets: may("receive the secret"),
    brokered_secrets: entries((handle) => brokered(handle, after.secrets.includes(handle))),
    memories: (old, now) =>
      allowances({ added: (use) => `may ${use}`, removed: (use) => `may no longer ${use}` })(
        memories(old),
        memories(now),
      ),
    sandbox: sandbox(context, before, after),
    logs: toggle(
      true,
      "may write its logs to the operator under a required lock",
      "keeps its logs to itself under a required lock",
    ),
    roles,
    // The server's rules are compared under the server.
    served: () => [],
    client: () => [],
    ...CALL_RULES,
    approval_policy: (old, now) => [
      ...CALL_RULES.approval_policy(old, now),
      ...before.rate_limit && now && !old ? change("wider", "lets a person approve a call past its rate limit") : [],
    ],
    handler_package: fields({
      name: anyChange("the package's name", "neutral"),
      version: anyChange("the package's version", "neutral"),
      package_root: anyChange("the package that the lock pins", "wider"),
      files: pinned,
      // A list replaces the files that the lock would find by itself, so it may pin less than no list does.
      dependency_artifacts: (old, now) =>
        (old && now ? pinned : anyChange("the locked dependency_artifacts", "wider"))(old, now),
    }),
  })(before, after);
}

export const roles = allowList<string>("roles", "every identity", {
  added: (role) => `is offered to the role ${role}`,
  removed: (role) => `is no longer offered to the role ${role}`,
});

export function may(verb: string, covers?: (outer: string, inner: string) => boolean): Rule<string[] | undefined> {
  return allowances(mayWording(verb, covers));
}

function mayWording(verb: string, covers?: (outer: string, inner: string) => boolean): ListWording<string> {
  return { added: (item) => `may ${verb} ${item}`, removed: (item) => `may no longer ${verb} ${item}`, covers };
}

function unlisted(binding: Binding, grant: Capability): string {
  const { sandbox } = binding;
  if (remoteUrlOf(binding)) return "";
  const opened = scopesOpenedBy([grant]);
  if (opened.includes("commands") && !sandbox.commands) return ", for any program";
  return opened.includes("network_hosts") && !sandbox.network_hosts ? ", to any host" : "";
}

type EitherHandler = Omit<McpHandler, "kind"> & Extract<Binding["handler"], { kind: "process" }>;

const handler = fields<EitherHandler>({
  kind: anyChange("the handler's kind", "wider"),
  command: anyChange("the command", "wider"),
  args: anyChange("the arguments", "wider"),
  cwd: (before = ".", after = ".") => anyChange("the working folder", "wider")(before, after),
  env: may("read the variable"),
  variables: entries((name) => anyChange(`the variable ${name}`, "wider")),
  server: anyChange("the server", "wider"),
  url: anyChange("the server's address", "wider"),
  headers: entries((name) => anyChange(`the header ${name}`, "wider")),
  keep_alive: toggle(true, "keeps its process, and what that remembers, between calls", "starts anew for each call"),
  tool: anyChange("the server's tool", "wider"),
  // Pins are compared separately, by `diffPins`.
  pinned: () => [],
  tool_digest: fields({
    kind: anyChange("the kind of digest", "wider"),
    value: anyChange("the reviewed digest", "wider"),
  }),
  wire: entries((name) =>
    fields({
      name: anyChange(`the server's name for ${name}`, "wider"),
      description: anyChange(`the description of ${name}`, "wider"),
      none_is_null: anyChange(`none_is_null for ${name}`, "wider"),
    })
  ),
});

/** Compares the effective layers, because writing out a default changes nothing. */
function confinement(before: Binding, after: Binding): Change[] {
  if (isUnconfined(after) && !isUnconfined(before)) return change("wider", UNCONFINED);
  // A new command or new grants can change the default, but those changes are reported separately.
  if (before.sandbox.required === after.sandbox.required) return [];
  const [was, is] = [before, after].map((each) => layersOf(each).includes("os"));
  return toggle(false, "runs in the OS sandbox", "no longer runs in the OS sandbox")(was, is);
}

function sandbox({ contains }: DiffContext, old: Binding, now: Binding): Rule<Binding["sandbox"]> {
  const wasConfined = layersOf(old).length > 0;
  // A handler with no sandbox could already touch every path, so adding one to a list gives it nothing.
  const paths = (verb: string): Rule<string[] | undefined> => (before, after) =>
    may(verb, contains)(before, after).map((each) => wasConfined ? each : { ...each, direction: "neutral" });
  return fields({
    required: () => confinement(old, now),
    network_hosts: allowList("network_hosts", "any host", mayWording("reach", coversHostEntry)),
    other_hosts: (before, after) =>
      toggle(true, "may reach other hosts once a person agrees", "no longer asks about other hosts")(
        before === "ask",
        after === "ask",
      ),
    git_writable: toggle(true, "may write to .git", "may no longer write to .git"),
    max_memory_mb: resourceLimit("max_memory_mb"),
    max_processes: resourceLimit("max_processes"),
    commands: allowList("commands", "any program", mayWording("run")),
    read_paths: paths("read"),
    write_paths: paths("write"),
    code_paths: paths("load code from"),
  });
}

function resourceLimit(limit: Limit): Rule<number | undefined> {
  return (before = DEFAULT_LIMITS[limit], after = DEFAULT_LIMITS[limit]) => bound("upper", limit)(before, after);
}

function brokered(handle: string, isStillBound: boolean): Rule<BrokeredSecret | undefined> {
  return (before, after) => {
    if (!before) return change("narrower", `holds only a placeholder for ${handle}`);
    if (!after) return isStillBound ? change("wider", `holds the real value of ${handle}`) : [];
    return fields<BrokeredSecret>({
      hosts: may(`send ${handle} to`, coversHostEntry),
      header: () => anyChange(`the header that gets ${handle}`, "wider")(headerOf(before), headerOf(after)),
      query: anyChange(`the query key that gets ${handle}`, "wider"),
      requests: allowList(`the requests that carry ${handle}`, "any request", mayWording(`send ${handle} in`)),
    })(before, after);
  };
}

const pinned = demands<string>({ added: (file) => `locks ${file}`, removed: (file) => `no longer locks ${file}` });

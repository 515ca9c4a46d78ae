import { CALL_KEYS } from "../manifest/binding.ts";
import type { Binding } from "../manifest/manifest.ts";
import { entryFor, keysFor, type Server } from "../manifest/servers.ts";
import { serverBinding, withoutCallKeys } from "../servers/server_binding.ts";
import { FEATURE_TOOLS, featureOf, isFeatureTool } from "../servers/server_refs.ts";
import { diffBinding, type DiffContext, roles } from "./diff_binding.ts";
import { allowances, anyChange, type Change, change, toggle, under } from "./rules.ts";

/**
 * Compares one server's entries in two manifests. It reads no pins, so it also covers tools that are not pinned yet.
 */
export function diffServer(context: DiffContext, name: string, before?: Server, after?: Server): Change[] {
  if (!after) return change("narrower", "is no longer a server, so none of its tools is offered");
  const process = (server: Server): Binding => serverBinding(name, withoutCallKeys(server), "", { roles: undefined });
  const old = before ?? { ...after, tools: new Map(), forward: [] };
  const forward = allowances<string>({ added: (it) => `forwards ${it}`, removed: (it) => `no longer forwards ${it}` });
  return [
    ...diffBinding(context, before && process(before), process(after)),
    ...under("forward", forward(old.forward, after.forward)),
    ...under("prefix", anyChange("the prefix", "neutral")(old.prefix, after.prefix)),
    ...under("idle_ms", anyChange("idle_ms", "neutral")(old.idle_ms, after.idle_ms)),
    ...under(
      "offered",
      toggle(true, "is offered to MCP clients", "is no longer offered to MCP clients")(old.offered, after.offered),
    ),
    ...under(
      "per_identity",
      toggle(false, "has a login for each identity", "has one login for everyone")(
        old.per_identity,
        after.per_identity,
      ),
    ),
    ...under("login_client", anyChange("the client of its logins", "wider")(old.login_client, after.login_client)),
    ...after.forward.length > 0 ? under("roles", roles(old.roles, after.roles)) : [],
    ...under("tools", casesOf(old, after).flatMap((tool) => under(tool, diffTool(context, name, tool, old, after)))),
  ];
}

function diffTool(context: DiffContext, name: string, tool: string, before: Server, after: Server): Change[] {
  const [old, now] = [entryFor(before, tool), entryFor(after, tool)];
  // A feature that starts or stops being forwarded is reported under `forward`.
  const feature = featureOf(tool);
  if (feature && ![before, after].every(({ forward }) => forward.includes(feature))) return [];
  if (!now) return old ? change("narrower", "is no longer offered") : [];
  const asks = (now.approval_policy ?? after.approval_policy) !== undefined;
  if (!old) return change("wider", `is newly offered, ${asks ? "with" : "without"} an approval`);
  // The process is compared once for the whole server, so here both sides are given the new one.
  const ownCallKeys = Object.fromEntries(Object.entries(before).filter(([key]) => key in CALL_KEYS));
  const earlier = serverBinding(name, { ...withoutCallKeys(after), ...ownCallKeys, roles: before.roles }, tool, old);
  return diffBinding(context, earlier, serverBinding(name, after, tool, now));
}

/**
 * Returns one sample tool name for each pair of entries, old and new, that a tool could fall under. The samples are the
 * keys themselves, plus names that start like one pattern and end like another, such as `get_*_log` for `get_*` and
 * `*_log`.
 */
function casesOf(before: Server, after: Server): string[] {
  const keys = [...new Set([...after.tools.keys(), ...before.tools.keys()])];
  const patterns = keys.filter((key) => key.includes("*"));
  const crossed = patterns.flatMap((head) =>
    patterns.map((tail) => `${head.replace(/\*[^*]*$/, "")}*${tail.replace(/^[^*]*\*/, "")}`)
  );
  const pairOf = (name: string): string => JSON.stringify([keysFor(before, name), keysFor(after, name)]);
  const tools = [...keys, ...crossed].filter((name) => !isFeatureTool(name));
  return [...Map.groupBy(tools, pairOf).values().map(([name]) => name!), ...Object.values(FEATURE_TOOLS)];
}

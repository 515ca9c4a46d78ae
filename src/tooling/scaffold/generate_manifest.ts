import type { Agent, Capability, Tool, Trigger } from "../../core/air/model.ts";
import { type Program, targetsOf } from "../../core/air/program.ts";
import { moduleOf, nameOf } from "../../core/air/refs.ts";
import { type Needs, scopesOpenedBy } from "../../core/authority/grants/permissions.ts";
import {
  DEFAULT_MAX_PAYLOAD_BYTES,
  DEFAULT_TIMEOUT_MS,
  MANIFEST_VERSION,
} from "../../core/authority/manifest/manifest.ts";
import type { HandlerCommand } from "../../platform/project/project_file.ts";
import { LANGUAGES } from "./stub.ts";

export const DEFAULT_HANDLER_ROOT = "handlers";

/** A tool that needs only these has no side effects, provided that a sandbox enforces them. */
const WITHOUT_EFFECT: Capability[] = ["filesystem_read", "memory_read", "secret_read", "human_approval"];

type Json = Record<string, unknown>;

export interface HandlerLayout {
  command: HandlerCommand;
  root: string;
}

/** What is drafted for a program with an agent: a tool with side effects asks once untrusted data could steer it. */
export function draftRules(program: Program): { untrusted_data?: Json } {
  return program.all("agent").length > 0 ? { untrusted_data: { action: "ask" } } : {};
}

/** A manifest that grants each tool what it requires and no more, for a person to review. */
export function generateManifest(program: Program, layout: HandlerLayout): Json {
  const scopes = program.all("agent").map((agent) => [agent.ref, secretScope(program, agent)] as const)
    .filter(([, handles]) => handles.length > 0);
  const triggers = program.all("trigger").map((trigger) => [trigger.ref, generateTrigger(trigger)]);
  const bindings = program.all("tool").map((
    tool,
  ) => [tool.ref, generateBinding(tool, sdkHandler(program, tool, layout))]);
  return {
    manifest_version: MANIFEST_VERSION,
    bindings: Object.fromEntries(bindings),
    ...scopes.length > 0 && { agent_secret_scopes: Object.fromEntries(scopes) },
    ...Object.keys(program.air.limits).length > 0 && { run_limits: program.air.limits },
    ...triggers.length > 0 && { triggers: Object.fromEntries(triggers) },
    ...draftRules(program),
  };
}

export function generateBinding({ requires, secrets, memories }: Needs, handler: Json): Json {
  const isDeno = handler.command === "deno";
  const fileScopes = scopesOpenedBy(requires).filter((scope) => scope === "read_paths" || scope === "write_paths");
  const sandbox = Object.fromEntries(fileScopes.map((scope) => [scope, ["data"]]));
  return {
    handler,
    grants: requires,
    secrets,
    memories: memories.map(({ memory_ref, access }) => ({ ref: memory_ref, access })),
    timeout_ms: DEFAULT_TIMEOUT_MS,
    max_payload_bytes: DEFAULT_MAX_PAYLOAD_BYTES,
    ...isDeno && isWithoutEffect(requires) && { effect_contract: { kind: "none" } },
    ...fileScopes.length > 0 && { sandbox },
  };
}

export function isWithoutEffect(requires: Capability[]): boolean {
  return requires.every((capability) => WITHOUT_EFFECT.includes(capability));
}

export function sdkHandler(program: Program, tool: Tool, layout: HandlerLayout): Json {
  return { kind: "process", ...LANGUAGES[layout.command].launch(handlerPath(program, tool, layout)), keep_alive: true };
}

/** `handlers/examples/search/search_datasets.handler.ts`. Of `GetURL` and `GetUrl`, the second is `get_url.2`. */
export function handlerPath(program: Program, tool: Tool, { command, root }: HandlerLayout): string {
  const stemOf = ({ ref }: Tool): string => `${moduleOf(ref).replaceAll(".", "/")}/${snakeCase(nameOf(ref))}`;
  const stem = stemOf(tool);
  const rank = program.all("tool").filter((each) => stemOf(each) === stem).indexOf(tool);
  return `${root}/${LANGUAGES[command].handlerName(stem, rank > 0 ? rank + 1 : undefined)}`;
}

export function generateTrigger({ on, limits }: Trigger): Json {
  return { enabled: false, source: { kind: on.kind }, limits };
}

/** The handles of the tools that this agent can reach. A nested agent's tools fall under that agent's own scope. */
export function secretScope(program: Program, agent: Agent): string[] {
  const reached = new Set(agent.uses.map((ref) => program.callable(ref)));
  for (const callable of reached) {
    if (callable.kind !== "agent") targetsOf(callable).forEach((ref) => reached.add(program.callable(ref)));
  }
  return [...new Set([...reached].flatMap((callable) => callable.kind === "tool" ? callable.secrets : []))];
}

function snakeCase(name: string): string {
  return name.replace(/(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, "_").toLowerCase();
}

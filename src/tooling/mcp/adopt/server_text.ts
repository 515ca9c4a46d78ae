import { runsOnlyAsTask } from "../../../core/authority/servers/bind_servers.ts";
import type { ServerPins } from "../../../core/authority/servers/pins.ts";
import type { SandboxDraft } from "./draft_sandbox.ts";
import { ASKS, firstPolicy, type ToolRules } from "./first_policy.ts";
import { oneLineJson } from "./one_line_json.ts";
import type { Translation } from "./translate_entry.ts";

const LINE_WIDTH = 120;

/** What the manifest will say of a server. */
export interface ServerDraft {
  translation: Translation;
  sandbox?: SandboxDraft;
  /** The rules of each tool that it offers, which are known once it has listed them. */
  policy?: Map<string, ToolRules>;
}

export function policyFor({ translation, sandbox }: ServerDraft, { tools }: ServerPins): Map<string, ToolRules> {
  const { enabledTools, disabledTools } = translation;
  const offered = tools.filter((tool) =>
    (enabledTools?.includes(tool.name) ?? true) && !disabledTools?.includes(tool.name) && !runsOnlyAsTask(tool)
  );
  return firstPolicy(offered, { holdsHosts: sandbox !== undefined });
}

/** A server's object in the manifest, in as few lines as a reviewer can still read. */
export function serverText({ translation, sandbox, policy = new Map() }: ServerDraft, isDense = false): string {
  const { handler, secrets, timeoutMs, enabledTools, disabledTools = [], confinement } = translation;
  const { env, variables, headers, ...launch } = handler;
  const grants = [
    "network",
    ...confinement === "remote" ? [] : ["filesystem_read", "filesystem_write", "process"],
    ...secrets.length > 0 ? ["secret_read"] : [],
  ];
  const tools = [
    ...[...policy].filter(([, rules]) => enabledTools || rules !== ASKS),
    ...enabledTools ? [] : [...disabledTools.map((name) => [name, false]), ["*", ASKS]],
  ];
  const forward = ["resources", "prompts", "extensions", ...sandbox?.needsRoots ? ["roots"] : []];
  const block = (key: string, lines: string[]): string[] =>
    lines.length > 0 ? [`"${key}": { ${packLines(lines, LINE_WIDTH).join(",\n    ")} }`] : [];
  const lines = [
    ...block("handler", [fieldsOf(launch).join(", "), ...fieldsOf({ env, variables, headers })]),
    ...fieldsOf({ grants, secrets, brokered_secrets: Object.fromEntries(sandbox?.brokered ?? []) }),
    ...block("sandbox", confinement === "remote" ? [] : fieldsOf(sandbox ? sandboxKeys(sandbox) : { required: false })),
    fieldsOf({ timeout_ms: timeoutMs, forward }).join(", "),
    `"tools": {\n    ${
      packLines(fieldsOf(Object.fromEntries(tools)), isDense ? 2 * LINE_WIDTH : 0).join(",\n    ")
    }\n  }`,
  ];
  return `{\n  ${lines.join(",\n  ")}\n}`;
}

function sandboxKeys({ code, read, write, hosts, isGitWritable }: SandboxDraft): Record<string, unknown> {
  return {
    code_paths: code,
    read_paths: [...new Set([...read, ...write])],
    write_paths: write,
    git_writable: isGitWritable || undefined,
    network_hosts: hosts,
    other_hosts: "ask",
  };
}

/** Each `"key": value`, less those that hold nothing. */
function fieldsOf(fields: object): string[] {
  return Object.entries(fields)
    .filter(([, value]) => value !== undefined && (typeof value !== "object" || Object.keys(value).length > 0))
    .map(([key, value]) => `${oneLineJson(key)}: ${oneLineJson(value)}`);
}

function packLines(items: string[], width: number): string[] {
  const lines: string[] = [];
  for (const item of items) {
    const joined = `${lines.at(-1)}, ${item}`;
    if (lines.length > 0 && joined.length <= width) lines[lines.length - 1] = joined;
    else lines.push(item);
  }
  return lines;
}

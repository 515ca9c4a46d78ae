import { runsOnlyAsTask } from "../../../core/authority/servers/bind_servers.ts";
import type { Listed, ServerPins } from "../../../core/authority/servers/pins.ts";
import { isObject } from "../../../core/json/is_object.ts";
import { oneLineJson } from "./one_line_json.ts";
import type { Translation } from "./translate_entry.ts";

const LINE_WIDTH = 120;
const ALLOWED = { effect_contract: { kind: "none" } };
const ASKS = { approval_policy: {} };

/** The first policy: what its server calls read-only is allowed, and the rest ask. */
export interface FirstPolicy {
  allowed: string[];
  asking: string[];
}

export function firstPolicy({ enabledTools, disabledTools }: Translation, pins: ServerPins): FirstPolicy {
  const isReadOnly = ({ annotations }: Listed): boolean => isObject(annotations) && annotations.readOnlyHint === true;
  const offered = pins.tools.filter((tool) =>
    (enabledTools?.includes(tool.name) ?? true) && !disabledTools.includes(tool.name) && !runsOnlyAsTask(tool)
  );
  // A name with a star would be read as a pattern, and allow other tools than itself.
  const allowed = offered.filter((tool) => isReadOnly(tool) && !tool.name.includes("*"));
  const namesOf = (tools: Listed[]): string[] => tools.map(({ name }) => name);
  return { allowed: namesOf(allowed), asking: namesOf(offered.filter((tool) => !allowed.includes(tool))) };
}

/** A server's object in the manifest, in as few lines as a reviewer can still read. `policy` needs its pins. */
export function serverText(translation: Translation, policy?: FirstPolicy, isDense = false): string {
  const { allowed = [], asking = [] } = policy ?? {};
  const { handler, secrets, timeoutMs, enabledTools, disabledTools } = translation;
  const field = (key: string, value: unknown): string => `${oneLineJson(key)}: ${oneLineJson(value)}`;
  const { env, variables, headers, ...launch } = handler;
  const handlerLines = [
    Object.entries(launch).map(([key, value]) => field(key, value)).join(", "),
    ...Object.entries({ env, variables, headers }).filter(([, value]) => value).map(([key, value]) =>
      field(key, value)
    ),
  ];
  const grants = ["network", ...handler.url ? [] : ["filesystem_read", "filesystem_write", "process"]];
  const rest = enabledTools ? asking.map((name) => field(name, ASKS)) : [field("*", ASKS)];
  const tools = [
    ...allowed.map((name) => field(name, ALLOWED)),
    ...(enabledTools ? [] : disabledTools).map((name) => field(name, false)),
    ...rest,
  ];
  return [
    "{",
    `  "handler": { ${packLines(handlerLines, LINE_WIDTH).join(",\n    ")} },`,
    `  ${field("grants", secrets.length > 0 ? [...grants, "secret_read"] : grants)},`,
    ...secrets.length > 0 ? [`  ${field("secrets", secrets)},`] : [],
    ...timeoutMs ? [`  ${field("timeout_ms", timeoutMs)},`] : [],
    `  ${field("forward", ["resources", "prompts"])},`,
    '  "tools": {',
    `    ${packLines(tools, isDense ? 2 * LINE_WIDTH : 0).join(",\n    ")}`,
    "  }",
    "}",
  ].join("\n");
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

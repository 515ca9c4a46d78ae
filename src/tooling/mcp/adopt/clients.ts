/**
 * What each MCP client does with an entry of its configuration, from that client's documentation or source. Adoption
 * leaves alone any entry that goes beyond its client's description.
 */

import { join } from "node:path";
import { homeFolder } from "../../../platform/files/home_folder.ts";

/** What a key of an entry means. Touba takes over those before `timeoutMs`, and the client goes on reading the rest. */
export type Meaning =
  | "transport"
  | "command"
  | "commandLine"
  | "args"
  | "cwd"
  | "variables"
  | "passedVariables"
  | "variablesFile"
  | "url"
  | "headers"
  | "headersFromVariables"
  | "bearerToken"
  | "bearerTokenVariable"
  | { unsupported: string }
  | "timeoutMs"
  | "timeoutSeconds"
  | "enabledTools"
  | "disabledTools"
  | "own";

export interface KnownClient {
  name: string;
  /** Its files in a project's folder, and those that serve all of a user's projects. */
  projectFiles: string[];
  userFiles(): string[];
  /** The keys that lead to its servers. */
  sections: string[][];
  keys: Record<string, Meaning>;
  /** The values of its `transport` key for a local server and for a remote one. */
  transports: { local: string; remote: string[] };
  /** Matches each reference in a value. A match with no `variable`, `input` or `folder` group is unsupported. */
  references?: RegExp;
  /** Whether it merges entries of the same name from several of its files, key by key. */
  mergesFiles?: true;
  /** Whether it leaves `${NAME}` as it is written when that variable is not set. */
  keepsUnsetReferences?: true;
  /** Whether it appends an entry's PATH to its own, instead of replacing it. */
  appendsPath?: true;
  /** Whether it turns a leading `~` in the command, an argument or the folder into the home folder. */
  expandsTilde?: true;
  /** Which of its own variables it passes to a server. With no list, it passes them all. */
  passes?: string[];
  /** The variables that it adds for every server. */
  sets?: string[];
  /** Variables that it also adds, but that give access to its own session, so an adopted server does not get them. */
  setsForItself?: string[];
  /** Whether progress notifications restart an entry's timeout, which then does not bound a call. */
  progressExtendsLimit?: true;
}

const SIGN_IN = { unsupported: "it sets up the client's own sign-in, and any key in it stays in the file" };
const HEADERS_HELPER = { unsupported: "Touba runs no program to make headers" };

/** Several clients read the same `mcpServers` file. These keys only affect what a client shows or asks. */
const SHARED_KEYS = own("description", "disabled", "alwaysAllow", "autoApprove", "$comment", "_comment");
const LOCAL_KEYS = { type: "transport", command: "command", args: "args", env: "variables" } as const;
const REMOTE_KEYS = { url: "url", headers: "headers" } as const;
const TRANSPORTS = { local: "stdio", remote: ["http", "streamable-http", "streamableHttp", "sse"] };

const EDITOR_REFERENCES =
  /\$\{(?:env:(?<variable>\w+)|input:(?<input>[^}]+)|(?<folder>workspaceFolder(?:Basename)?|userHome|pathSeparator|\/)|[^}]*)\}/g;

/** What the official SDKs pass to a server on Windows. */
const WINDOWS_VARIABLES = [
  ...["APPDATA", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PROCESSOR_ARCHITECTURE", "PROGRAMFILES", "SYSTEMDRIVE"],
  ...["SYSTEMROOT", "TEMP", "USERNAME", "USERPROFILE"],
];
export const SDK_VARIABLES = ["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", ...WINDOWS_VARIABLES];

export const CLAUDE_CODE: KnownClient = {
  name: "Claude Code",
  projectFiles: [".mcp.json"],
  userFiles: () => [join(Deno.env.get("CLAUDE_CONFIG_DIR") || homeFolder(), ".claude.json")],
  sections: [["mcpServers"]],
  keys: {
    ...LOCAL_KEYS,
    ...REMOTE_KEYS,
    ...SHARED_KEYS,
    ...own("alwaysLoad"),
    timeout: "timeoutMs",
    cwd: { unsupported: "Claude Code ignores that key, and another client that reads this file may not" },
    headersHelper: HEADERS_HELPER,
    oauth: SIGN_IN,
  },
  transports: TRANSPORTS,
  references: /\$\{(?:(?<variable>\w+)(?::-(?<fallback>[^}]*))?|[^}]*)\}/g,
  keepsUnsetReferences: true,
  sets: ["CLAUDE_PROJECT_DIR", "CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ID", "AI_AGENT", "PWD"],
  setsForItself: [
    ...["CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN", "CLAUDE_CODE_LAUNCHED_BY_SESSION_IDS"],
    ...["CLAUDE_CODE_CHILD_NOTES_DIR", "CLAUDE_CODE_PERSONS_COREDUMP_FILTER"],
    ...["COREPACK_ENABLE_AUTO_PIN", "NoDefaultCurrentDirectoryInExePath"],
  ],
};

export const CLAUDE_DESKTOP: KnownClient = {
  name: "Claude Desktop",
  projectFiles: [],
  userFiles: () => [join(settingsFolder(), "Claude/claude_desktop_config.json")],
  sections: [["mcpServers"]],
  keys: { ...LOCAL_KEYS, ...REMOTE_KEYS, ...SHARED_KEYS },
  transports: TRANSPORTS,
  passes: SDK_VARIABLES,
};

export const CURSOR: KnownClient = {
  name: "Cursor",
  projectFiles: [".cursor/mcp.json"],
  userFiles: () => [join(homeFolder(), ".cursor/mcp.json")],
  sections: [["mcpServers"]],
  keys: { ...LOCAL_KEYS, ...REMOTE_KEYS, ...SHARED_KEYS, envFile: "variablesFile", auth: SIGN_IN },
  transports: TRANSPORTS,
  references: EDITOR_REFERENCES,
  sets: ["WORKSPACE_FOLDER_PATHS"],
};

export const VS_CODE: KnownClient = {
  name: "VS Code",
  projectFiles: [".vscode/mcp.json"],
  userFiles: () => ["mcp.json", "settings.json"].map((name) => join(settingsFolder(), "Code/User", name)),
  sections: [["servers"], ["mcp", "servers"]],
  keys: {
    ...LOCAL_KEYS,
    ...REMOTE_KEYS,
    ...SHARED_KEYS,
    ...own("gallery", "version"),
    cwd: "cwd",
    envFile: "variablesFile",
    oauth: SIGN_IN,
    sandboxEnabled: { unsupported: "the editor's sandbox would hold Touba in place of the server" },
    dev: { unsupported: "the editor would watch and debug Touba in place of the server" },
  },
  transports: TRANSPORTS,
  references: EDITOR_REFERENCES,
  expandsTilde: true,
  appendsPath: true,
};

export const CODEX: KnownClient = {
  name: "Codex",
  projectFiles: [".codex/config.toml"],
  userFiles: () => [join(Deno.env.get("CODEX_HOME") || join(homeFolder(), ".codex"), "config.toml")],
  sections: [["mcp_servers"]],
  keys: {
    ...own("name", "enabled", "required", "startup_timeout_sec", "startup_timeout_ms", "startup_readiness", "tools"),
    ...own("supports_parallel_tool_calls", "default_tools_approval_mode", "omit_tools_from"),
    ...own("tool_input_schema_max_bytes"),
    command: "command",
    args: "args",
    cwd: "cwd",
    env: "variables",
    env_vars: "passedVariables",
    url: "url",
    http_headers: "headers",
    env_http_headers: "headersFromVariables",
    bearer_token: "bearerToken",
    bearer_token_env_var: "bearerTokenVariable",
    tool_timeout_sec: "timeoutSeconds",
    enabled_tools: "enabledTools",
    disabled_tools: "disabledTools",
    http_headers_helper: HEADERS_HELPER,
    auth: SIGN_IN,
    oauth: SIGN_IN,
    oauth_resource: SIGN_IN,
    scopes: SIGN_IN,
  },
  transports: TRANSPORTS,
  passes: [...SDK_VARIABLES, "__CF_USER_TEXT_ENCODING", "LANG", "LC_ALL", "TMPDIR", "TZ"],
  mergesFiles: true,
};

export const GEMINI_CLI: KnownClient = {
  name: "Gemini CLI",
  projectFiles: [".gemini/settings.json"],
  userFiles: () => [join(Deno.env.get("GEMINI_CLI_HOME") || homeFolder(), ".gemini/settings.json")],
  sections: [["mcpServers"]],
  keys: {
    ...LOCAL_KEYS,
    ...REMOTE_KEYS,
    ...own("description", "trust"),
    cwd: "cwd",
    httpUrl: "url",
    timeout: "timeoutMs",
    includeTools: "enabledTools",
    excludeTools: "disabledTools",
    oauth: SIGN_IN,
    authProviderType: SIGN_IN,
  },
  transports: TRANSPORTS,
  references: /\$(?:\{(?=\w+(?::-[^}]*)?\}))?(?<variable>\w+)(?:(?<=\{\w+)(?::-(?<fallback>[^}]*))?\})?|\$\{[^}]*\}/g,
  sets: ["GEMINI_CLI"],
};

export const OPENCODE: KnownClient = {
  name: "opencode",
  projectFiles: ["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"],
  userFiles: () => ["opencode.json", "opencode.jsonc"].map((name) => join(xdgConfigFolder(), "opencode", name)),
  sections: [["mcp", "servers"], ["mcp"]],
  keys: {
    ...REMOTE_KEYS,
    ...own("enabled", "disabled"),
    type: "transport",
    command: "commandLine",
    cwd: "cwd",
    environment: "variables",
    timeout: "timeoutMs",
    oauth: SIGN_IN,
  },
  transports: { local: "local", remote: ["remote"] },
  references: /\{(?:env:(?<variable>\w+)|(?:env|file):[^}]*)\}/g,
  progressExtendsLimit: true,
  mergesFiles: true,
};

export const CLIENTS = [CLAUDE_CODE, CLAUDE_DESKTOP, CURSOR, VS_CODE, CODEX, GEMINI_CLI, OPENCODE];

export function meaningOf({ keys }: KnownClient, key: string): Meaning | undefined {
  return Object.hasOwn(keys, key) ? keys[key] : undefined;
}

export function keyFor({ keys }: KnownClient, meaning: Meaning): string | undefined {
  return Object.keys(keys).find((key) => keys[key] === meaning);
}

/** Whether a key says how the server is reached, so that adoption replaces it. */
export function isLaunchKey(client: KnownClient, key: string): boolean {
  const kept: unknown[] = [undefined, "own", "timeoutMs", "timeoutSeconds", "enabledTools", "disabledTools"];
  return !kept.includes(meaningOf(client, key));
}

function own(...keys: string[]): Record<string, Meaning> {
  return Object.fromEntries(keys.map((key) => [key, "own"]));
}

function xdgConfigFolder(): string {
  return Deno.env.get("XDG_CONFIG_HOME") || join(homeFolder(), ".config");
}

/** Where desktop applications keep their settings. */
function settingsFolder(): string {
  if (Deno.build.os === "darwin") return join(homeFolder(), "Library/Application Support");
  return Deno.build.os === "windows" ? Deno.env.get("APPDATA") ?? homeFolder() : xdgConfigFolder();
}

/** The manifest's entry for a client that runs in a terminal, with which `touba exec` starts it. */

import { findProgram } from "../../../platform/files/find_program.ts";
import { homeFolder } from "../../../platform/files/home_folder.ts";
import { isWithin, realPath } from "../../../platform/files/paths.ts";
import { CLAUDE_CODE, CODEX, GEMINI_CLI, type KnownClient, OPENCODE } from "./clients.ts";
import { GatewayFolder } from "./gateway_folder.ts";

interface Model {
  host: string;
  /** The variable that names another address for it. */
  urlVariable: string;
  /** The variables that may hold its key, each with the header that carries it. */
  keys: Record<string, string>;
}

interface CommandLine {
  command: string;
  args?: string[];
  variables?: Record<string, string>;
  model?: Model;
  /** Its settings files. Files that hold a login or a history are left out. */
  homeFiles: string[];
}

const COMMAND_LINES = new Map<KnownClient, CommandLine>([
  [CLAUDE_CODE, {
    command: "claude",
    // Updates, reports and the plugin catalogue would ask about five hosts before the first prompt.
    variables: {
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1",
    },
    model: {
      host: "api.anthropic.com",
      urlVariable: "ANTHROPIC_BASE_URL",
      keys: {
        ANTHROPIC_API_KEY: "x-api-key",
        ANTHROPIC_AUTH_TOKEN: "authorization",
        CLAUDE_CODE_OAUTH_TOKEN: "authorization",
      },
    },
    homeFiles: [
      ".claude.json",
      ...["settings.json", "CLAUDE.md", "agents", "commands", "skills"].map((name) => `.claude/${name}`),
    ],
  }],
  [CODEX, {
    command: "codex",
    // Its background server would end with the sandbox, and cannot start under Landlock.
    // Updates, reports and the plugin catalogue would each ask about a host.
    args: ["features.daemon_auto_start", "check_for_update_on_startup", "analytics.enabled", "features.plugins"]
      .flatMap((setting) => ["-c", `${setting}=false`]),
    model: {
      host: "api.openai.com",
      urlVariable: "OPENAI_BASE_URL",
      keys: { OPENAI_API_KEY: "authorization", CODEX_API_KEY: "authorization" },
    },
    homeFiles: [".codex/config.toml", ".codex/AGENTS.md"],
  }],
  [GEMINI_CLI, {
    command: "gemini",
    model: {
      host: "generativelanguage.googleapis.com",
      urlVariable: "GOOGLE_GEMINI_BASE_URL",
      keys: { GEMINI_API_KEY: "x-goog-api-key" },
    },
    homeFiles: [".gemini/settings.json", ".gemini/GEMINI.md"],
  }],
  [OPENCODE, {
    command: "opencode",
    homeFiles: ["opencode.json", "opencode.jsonc", "AGENTS.md"].map((name) => `.config/opencode/${name}`),
  }],
]);

/**
 * Adds a manifest entry for each of these clients that is installed, and returns their names. A model's API key is
 * taken from this shell's variables.
 */
export function adoptClients(clients: KnownClient[]): string[] {
  // A client whose project is the home folder could change what any later shell runs.
  if (Deno.build.os !== "linux" || isWithin(Deno.cwd(), realPath(homeFolder()))) return [];
  const installed = [...new Set(clients)].flatMap((client) => COMMAND_LINES.get(client) ?? [])
    .filter(({ command }) => findProgram(command));
  const folder = new GatewayFolder();
  folder.saveClients(new Map(installed.map((each) => [each.command, entryFor(each, folder)])));
  return installed.map(({ command }) => command);
}

function entryFor(
  { command, args, variables, model, homeFiles }: CommandLine,
  { handles, servers }: GatewayFolder,
): { secrets: string[] } & Record<string, unknown> {
  const url = model && URL.parse(Deno.env.get(model.urlVariable) ?? "");
  const hosts = model ? [url?.host ?? model.host] : [];
  // A variable that a server gets through `env` cannot become a handle, or that server would be refused.
  const isFree = (name: string): boolean => !Object.values(servers).some(({ handler }) => handler.env?.includes(name));
  const keys = Object.entries(model?.keys ?? {}).filter(([name]) => Deno.env.get(name) && isFree(name))
    .map(([name, header]) => ({ name, header, handle: handles.add([name], { source: "env", name }) }));
  const renamed = keys.filter(({ name, handle }) => name !== handle);
  return {
    command,
    ...args && { args },
    ...url && { env: [model.urlVariable] },
    ...(variables || renamed.length > 0) &&
      { variables: { ...variables, ...Object.fromEntries(renamed.map(({ name, handle }) => [name, `{${handle}}`])) } },
    grants: ["filesystem_write", "network", ...keys.length > 0 ? ["secret_read"] : []],
    secrets: keys.map(({ handle }) => handle),
    brokered_secrets: Object.fromEntries(keys.map(({ handle, header }) => [handle, { hosts, header }])),
    sandbox: { write_paths: ["."], git_writable: true, network_hosts: hosts },
    home_files: homeFiles,
  };
}

import { basename, delimiter, isAbsolute, resolve } from "node:path";
import { CLIENT_FOLDER } from "../../../core/authority/manifest/placeholders.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { PROXY_VARIABLES } from "../../../platform/egress/company_proxy.ts";
import { findProgram } from "../../../platform/files/find_program.ts";
import { homeFolder } from "../../../platform/files/home_folder.ts";
import { isWithin } from "../../../platform/files/paths.ts";
import { portablePath } from "../../../platform/files/relative_paths.ts";
import { readDotenv } from "../../../platform/secrets/dotenv.ts";
import { type ClientConfig, type ClientEntry, type ConfigFields, invalidEntry } from "./client_config.ts";
import { isLaunchKey, keyFor, type KnownClient } from "./clients.ts";
import { findCredentials, holdsCredential, namesCredential } from "./find_credentials.ts";
import type { Handles, HandleSource } from "./handles.ts";
import { localCodeOf } from "./local_code.ts";
import { type NormalisedEntry, readEntry } from "./read_entry.ts";
import { shellVariables } from "./shell_variables.ts";
import { followsOpenProject, ValueTranslator } from "./value_translator.ts";

export interface Handler {
  kind: "mcp";
  command?: string;
  args?: string[];
  cwd?: string;
  env?: string[];
  variables?: Record<string, string>;
  url?: string;
  headers?: Record<string, string>;
}

/** What confines a server's process: Touba's sandbox, its own container, nothing, or whoever runs it remotely. */
export type Confinement = "sandbox" | "container" | "none" | "remote";

/** A client's entry, split between the manifest and what remains for the client. */
export interface Translation extends Pick<NormalisedEntry, "enabledTools" | "disabledTools"> {
  handler: Handler;
  confinement: Confinement;
  secrets: string[];
  /** The fields that the client goes on reading, with the variables that it now gives to Touba. */
  clientFields: ConfigFields;
  /** The values that the client would now give the variables that are not credentials. */
  settingsNow: Record<string, string>;
  /** How long the client waits for a call, where its entry says so. */
  clientTimeoutMs?: number;
  timeoutMs: number;
  /** The references whose present values the manifest holds from now on. */
  fixed: string[];
}

/** If an entry sets no timeout, the client still decides when to give up on a call, so Touba's own is a week. */
const NO_LIMIT_MS = 7 * 24 * 60 * 60 * 1000;

/**
 * Touba needs these to reach hosts and find its data folder, and a client that filters variables would withhold them.
 */
const TOUBAS_VARIABLES = [...PROXY_VARIABLES, "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "XDG_DATA_HOME"];

const CONTAINER_ENGINE = /^(docker|podman|nerdctl)(\.exe)?$/;

export function translateEntry(
  config: ClientConfig,
  written: ClientEntry,
  handles: Handles,
  isUnconfined: boolean,
): Translation {
  const { client } = config;
  const entry = readEntry(config, written);
  const values = new ValueTranslator(config, written, handles);
  const confinement = confinementOf(entry, isUnconfined);
  const settingsNow: Record<string, string> = {};
  const launch = entry.url !== undefined
    ? remoteHandler(entry, values)
    : launchOf(entry, client, written.project, values);
  if (confinement === "sandbox") entry.variablesFile ??= localCodeOf(launch).dotenv;
  const handler = confinement === "remote"
    ? launch
    : { ...launch, ...variablesOf(entry, client, written.project, confinement, values, settingsNow) };
  const limit = entry.timeoutMs && Math.ceil(entry.timeoutMs);
  return {
    handler,
    confinement,
    secrets: [...values.secrets],
    clientFields: clientFieldsOf(client, written.fields, values.fromClient),
    settingsNow,
    enabledTools: entry.enabledTools,
    disabledTools: entry.disabledTools,
    clientTimeoutMs: limit || undefined,
    // Claude Code ignores a limit of less than a second.
    timeoutMs: limit && limit >= 1000 && !client.progressExtendsLimit ? Math.min(limit, NO_LIMIT_MS) : NO_LIMIT_MS,
    fixed: [...values.fixed],
  };
}

function confinementOf({ command, url }: NormalisedEntry, isUnconfined: boolean): Confinement {
  if (url !== undefined) return "remote";
  if (CONTAINER_ENGINE.test(basename(command!))) return "container";
  return isUnconfined ? "none" : "sandbox";
}

function clientFieldsOf(client: KnownClient, fields: ConfigFields, fromClient: Map<string, string>): ConfigFields {
  const kept = Object.fromEntries(Object.entries(fields).filter(([key]) => !isLaunchKey(client, key)));
  const [transport, passed] = [keyFor(client, "transport"), keyFor(client, "passedVariables")];
  if (transport && transport in fields) kept[transport] = client.transports.local;
  if (passed) kept[passed] = [...new Set([...fromClient.keys(), ...TOUBAS_VARIABLES])];
  else if (fromClient.size > 0) kept[keyFor(client, "variables")!] = Object.fromEntries(fromClient);
  return kept;
}

function launchOf(
  entry: NormalisedEntry,
  client: KnownClient,
  project: string | undefined,
  values: ValueTranslator,
): Handler {
  const translate = (text: string, name?: string): string =>
    withSlashes(values.translate(client.expandsTilde ? withHome(text) : text, name));
  const folder = entry.cwd === undefined ? project : inFolder(project, translate(entry.cwd));
  let command = translate(entry.command!);
  if (!command.includes("/")) {
    const path = pathOf(entry, client, values);
    // Touba would look on its own PATH, where the client looked on the entry's.
    if (path) command = findProgram(command, path) ?? notOnPath(command);
  } else if (!isAbsolute(command)) command = fromManifest(inFolder(folder, command)).replace(/^[^/]+$/, "./$&");
  const args = entry.args ?? [];
  return {
    kind: "mcp",
    command,
    args: args.map((argument, index) => translate(argument, argument.startsWith("--") ? "" : flagIn(args[index - 1]))),
    cwd: folder === undefined ? CLIENT_FOLDER : folder === Deno.cwd() ? undefined : fromManifest(folder),
  };
}

/** The PATH that the client would give the server now, if the entry sets one. */
function pathOf(
  { variables }: NormalisedEntry,
  { appendsPath }: KnownClient,
  values: ValueTranslator,
): string | undefined {
  if (!variables?.PATH) return undefined;
  return [...appendsPath ? [Deno.env.get("PATH")] : [], values.valueNow(variables.PATH)].join(delimiter);
}

/** The client starts a server whose variable is not set, so Touba does too. */
function fromShell(name: string): HandleSource {
  return { source: "env", name, ...!Deno.env.get(name) && { optional: true } };
}

function notOnPath(command: string): never {
  throw invalidEntry(`${command} is not on the PATH that the entry sets`, "give the program's whole path");
}

function variablesOf(
  entry: NormalisedEntry,
  client: KnownClient,
  project: string | undefined,
  confinement: Confinement,
  values: ValueTranslator,
  now: Record<string, string>,
): Pick<Handler, "env" | "variables"> {
  const { variables: written = {}, variablesFile, passedVariables = [], args = [] } = entry;
  const variables: Record<string, string> = {};
  const passed = new Set(shellVariables(client, confinement === "sandbox").kept);
  // Otherwise npx asks the registry at every start, and may start another version than the one that was pinned.
  if (confinement === "none" && /^npx(\.cmd)?$/.test(basename(entry.command!))) {
    variables.npm_config_prefer_offline = "true";
  }

  if (variablesFile !== undefined) {
    const file = inFolder(project, values.valueNow(variablesFile));
    for (const [name, value] of readDotenv(file) ?? []) {
      if (value instanceof ToubaError) throw value;
      if (name in written) continue;
      const source = { source: "dotenv", path: fromManifest(file), name } as const;
      const isKey = findCredentials(value, name).length > 0;
      variables[name] = isKey ? values.handleFor(source, name) : value;
      if (!isKey) values.fixed.add(name);
    }
  }
  // With `docker run -e NAME`, the container gets a variable that the client handed down.
  const forContainer = args.filter((name, index) =>
    confinement === "container" && !client.passes && /^(-e|--env)$/.test(args[index - 1] ?? "") && /^\w+$/.test(name)
  );
  for (const name of [...passedVariables, ...forContainer].filter((each) => !(each in written))) {
    if (passedVariables.includes(name)) values.fromClient.set(name, name);
    if (holdsCredential(name, Deno.env.get(name))) variables[name] = values.handleFor(fromShell(name), name);
    else {
      passed.add(name);
      now[name] = Deno.env.get(name) ?? "";
    }
  }
  for (const [name, value] of Object.entries(written)) {
    if (value === null) passed.delete(name);
    else if (name === "PATH" && client.appendsPath) {
      values.fromClient.set(name, value);
      now[name] = pathOf(entry, client, values)!;
      passed.add(name);
    } else if (values.isClientSetting(value, name)) {
      if (confinement === "sandbox" && values.followsProject(value)) throw followsOpenProject();
      values.fromClient.set(name, value);
      now[name] = values.valueNow(value);
      passed.add(name);
    } else variables[name] = values.translate(value, name);
  }
  return {
    env: [...passed].filter((name) => !(name in variables)),
    // A handle's value is in the variable of its own name already.
    variables: Object.fromEntries(Object.entries(variables).filter(([name, value]) => value !== `{${name}}`)),
  };
}

function remoteHandler(entry: NormalisedEntry, values: ValueTranslator): Handler {
  const [address, written] = [entry.url!, { ...entry.headers }];
  if (entry.bearerToken !== undefined) written.Authorization = `Bearer ${entry.bearerToken}`;
  const user = /(?<=:\/\/)([^/@${]+)@/.exec(address);
  if (user) written.Authorization = `Basic ${new TextEncoder().encode(decodeURIComponent(user[1]!)).toBase64()}`;

  const headers: Record<string, string> = {};
  for (const [name, value] of Object.entries(written)) {
    if (value !== null) headers[name] = values.translate(value, name);
  }
  const fromVariable = (name: string): string => {
    values.fromClient.set(name, name);
    const isKey = name === entry.bearerTokenVariable || namesCredential(name);
    const mayBeId = !isKey && findCredentials(Deno.env.get(name) ?? "", name).every((span) => span.mayBeId);
    return values.handleFor({ ...fromShell(name), ...mayBeId && { mayBeId } }, name);
  };
  for (const [name, variable] of Object.entries(entry.headersFromVariables ?? {})) {
    if (variable !== null) headers[name] = fromVariable(variable);
  }
  if (entry.bearerTokenVariable) headers.Authorization = `Bearer ${fromVariable(entry.bearerTokenVariable)}`;

  // A host's name may look random, and is no secret: whoever reviews the manifest must see it.
  const withoutUser = address.replace(user?.[0] ?? "", "");
  const [, origin = "", rest = ""] = /^(\w+:\/\/[^/?#${]+(?=[/?#]|$))?(.*)/s.exec(withoutUser)!;
  return { kind: "mcp", url: origin + values.translate(rest), headers };
}

/** The name of a flag whose value is the next argument. */
export function flagIn(argument = ""): string {
  return /^--?([\w-]+)$/.exec(argument)?.[1] ?? "";
}

/** Resolves `path`. With no `folder`, a relative path would depend on the open project, and is refused. */
export function inFolder(folder: string | undefined, path: string): string {
  if (folder === undefined && !isAbsolute(path)) throw followsOpenProject();
  return resolve(folder ?? "", path);
}

export function withHome(text: string): string {
  return text.replace(/^~(?=[\\/]|$)/, homeFolder);
}

/** Paths inside the manifest's folder, which is the current one, are made relative so that they move with it. */
export function fromManifest(path: string): string {
  return isWithin(Deno.cwd(), path) ? portablePath(Deno.cwd(), path) || "." : withSlashes(path);
}

function withSlashes(text: string): string {
  return /^([A-Za-z]:|\.\.?)\\/.test(text) ? text.replaceAll("\\", "/") : text;
}

import { basename, dirname, join, resolve } from "node:path";
import { collect } from "../../../core/authority/grants/preflight.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { asText } from "../../../core/json/as_text.ts";
import { isObject } from "../../../core/json/is_object.ts";
import { parseJsonc } from "../../../core/json/jsonc.ts";
import { readBytes } from "../../../platform/files/file_digest.ts";
import { homeFolder } from "../../../platform/files/home_folder.ts";
import { isFile, isWithin, realPath } from "../../../platform/files/paths.ts";
import { readText } from "../../../platform/files/read_text.ts";
import {
  CLAUDE_CODE,
  CLAUDE_DESKTOP,
  CLIENTS,
  CODEX,
  CURSOR,
  GEMINI_CLI,
  isLaunchKey,
  type KnownClient,
  OPENCODE,
  VS_CODE,
} from "./clients.ts";
import { replaceJsonEntry } from "./json_entry.ts";
import { parseToml, replaceTomlEntry } from "./toml_entry.ts";

export type ConfigFields = Record<string, unknown>;

/** One server, as a client's configuration has it. */
export interface ClientEntry {
  name: string;
  /** The keys that lead to it. */
  path: string[];
  fields: ConfigFields;
  /** The folder of its project. A user-level entry has none, since it serves whichever project is open. */
  project: string | undefined;
}

export interface ClientConfig {
  file: string;
  client: KnownClient;
  /** Byte for byte, with any BOM. */
  text: string;
  root: ConfigFields;
  entries: ClientEntry[];
}

export function readClientConfig(file: string): ClientConfig {
  const root = objectAt(parseSettings(file), []);
  const client = clientOf(resolve(file), root);
  const project = projectOf(resolve(file), client);
  const projects = client === CLAUDE_CODE ? Object.keys(objectAt(root, ["projects"])) : [];
  // opencode moved its servers from `mcp` down to `mcp.servers`, so only the first section that has any counts.
  const listed = client.sections.map((section) => entriesIn(root, section, project)).find(({ length }) => length > 0);
  return {
    file,
    client,
    text: new TextDecoder("utf-8", { ignoreBOM: true }).decode(readBytes(file)),
    root,
    entries: [...listed ?? [], ...projects.flatMap((each) => entriesIn(root, ["projects", each, "mcpServers"], each))],
  };
}

/** The configuration files of the current folder's project and of this user. */
export function findConfigFiles(): string[] {
  const files = [...CLIENTS.flatMap((client) => client.projectFiles), ...CLIENTS.flatMap((each) => each.userFiles())];
  return [...Map.groupBy(files.filter(isFile), (file) => realPath(file)).values()].map(([file]) => file!);
}

/** The configuration's text with these entries' fields changed, and all else as it was. */
export function withEntries({ text, client }: ClientConfig, entries: Pick<ClientEntry, "path" | "fields">[]): string {
  const bom = text.startsWith("\ufeff") ? "\ufeff" : "";
  const replace = client === CODEX ? replaceTomlEntry : replaceJsonEntry;
  return bom + entries.reduce((edited, { path, fields }) => replace(edited, path, fields), text.slice(bom.length));
}

export function goesThroughTouba(fields: ConfigFields): boolean {
  return /(^| )mcp serve .*--(manifest|project|run-plan)\b/.test(wordsOf(fields).join(" "));
}

/** The value of a flag in an entry that starts Touba. */
export function flagOf(fields: ConfigFields, flag: string): string | undefined {
  const words = wordsOf(fields);
  return words.includes(flag) ? words[words.indexOf(flag) + 1] : undefined;
}

/** Some clients list their disabled servers apart from the entries, or in another file. */
export function isSwitchedOff({ client, root }: ClientConfig, { name, fields, project }: ClientEntry): boolean {
  if (fields.disabled === true || fields.enabled === false) return true;
  const lists = (list: unknown): boolean => Array.isArray(list) && list.includes(name);
  const folder = project ?? Deno.cwd();
  const read = (files: string[]): unknown[] => files.filter(isFile).map(parseSettings);
  if (client === GEMINI_CLI) {
    const [own = ""] = client.userFiles();
    const [switches] = read([join(dirname(own), "mcp-server-enablement.json")]);
    const lookedAt = [root, ...read([own, join(folder, ".gemini/settings.json")])].map((each) =>
      objectAt(each, ["mcp"])
    );
    return objectAt(switches, [name.toLowerCase()]).enabled === false ||
      lookedAt.some(({ allowed, excluded }) => lists(excluded) || (allowed !== undefined && !lists(allowed)));
  }
  if (client !== CLAUDE_CODE) return false;
  const settings = [
    ...[root, ...read(client.userFiles())].map((each) => objectAt(each, ["projects", folder])),
    ...read([join(homeFolder(), ".claude/settings.json")]),
    ...read(["settings.json", "settings.local.json"].map((each) => join(folder, ".claude", each))),
  ].filter(isObject);
  return settings.some((each) => lists(each.disabledMcpServers) || lists(each.disabledMcpjsonServers));
}

/** Throws if the client merges this entry with one in another file, since adoption reads one file at a time. */
export function checkStandsAlone({ client, file }: ClientConfig, { name, project }: ClientEntry): void {
  if (!client.mergesFiles) return;
  const files = [...client.userFiles(), ...client.projectFiles.map((each) => join(project ?? ".", each))];
  for (const other of files.filter((each) => isFile(each) && realPath(each) !== realPath(file))) {
    const twin = collect([], () => readClientConfig(other))?.entries.find((each) => each.name === name)?.fields ?? {};
    if (!Object.keys(twin).some((key) => isLaunchKey(client, key)) || goesThroughTouba(twin)) continue;
    const help = "write the whole entry in one file, or give the two different names";
    throw invalidEntry(`${client.name} merges it with the entry of that name in ${other}`, help);
  }
}

/** The definition of the value that VS Code prompts for in `${input:id}`. */
export function inputOf({ root }: ClientConfig, id: string): ConfigFields | undefined {
  return [root.inputs, objectAt(root, ["mcp"]).inputs].flat().filter(isObject).find((input) => input.id === id);
}

export function invalidEntry(reason: string, help = "it goes on working as it is, outside Touba"): ToubaError {
  return new ToubaError("InvalidMcpClientConfig", reason, { help });
}

function wordsOf({ command, args }: ConfigFields): string[] {
  return [command, args].flat().map(asText);
}

function parseSettings(file: string): unknown {
  const text = readText(file);
  if (/\.toml$/i.test(file) || text.trim() === "") return parseToml(text, file);
  return parseJsonc(text, { file, code: "InvalidMcpClientConfig" }).value;
}

/** A file with an unknown name is recognised by its shape, since Claude Code takes any file with `--mcp-config`. */
function clientOf(path: string, root: ConfigFields): KnownClient {
  const [name, folder] = [basename(path), basename(dirname(path))];
  if (/\.toml$/i.test(name)) return CODEX;
  if (name === "claude_desktop_config.json") return CLAUDE_DESKTOP;
  if (folder === ".cursor") return CURSOR;
  if (folder === ".gemini") return GEMINI_CLI;
  if ("mcpServers" in root || "projects" in root) return CLAUDE_CODE;
  return "servers" in root || ("servers" in objectAt(root, ["mcp"]) && !name.startsWith("opencode"))
    ? VS_CODE
    : OPENCODE;
}

function projectOf(path: string, client: KnownClient): string | undefined {
  const isUsers = client.userFiles().some((file) => realPath(file) === realPath(path));
  if (isUsers || client === CLAUDE_DESKTOP || basename(path) === ".claude.json") return undefined;
  const folder = dirname(path);
  if (/^\.(cursor|vscode|codex|gemini|opencode)$/.test(basename(folder))) return dirname(folder);
  return client.projectFiles.includes(basename(path)) || isWithin(folder, Deno.cwd()) ? folder : undefined;
}

function entriesIn(root: unknown, section: string[], project: string | undefined): ClientEntry[] {
  return Object.entries(objectAt(root, section))
    .flatMap(([name, fields]) => isObject(fields) ? [{ name, path: [...section, name], fields, project }] : []);
}

function objectAt(root: unknown, path: string[]): ConfigFields {
  const found = path.reduce((value, key) => isObject(value) ? value[key] : undefined, root);
  return isObject(found) ? found : {};
}

import { basename, dirname, resolve } from "node:path";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { asText } from "../../../core/json/as_text.ts";
import { isObject } from "../../../core/json/is_object.ts";
import { parseJsonc } from "../../../core/json/jsonc.ts";
import { readBytes } from "../../../platform/files/file_digest.ts";
import { readText } from "../../../platform/files/read_text.ts";
import { replaceJsonEntry } from "./json_entry.ts";
import { parseToml, replaceTomlEntry } from "./toml_entry.ts";

export type Fields = Record<string, unknown>;

/** One server, as a client's configuration has it. */
export interface ClientEntry {
  name: string;
  /** The keys that lead to it. */
  path: string[];
  fields: Fields;
  /** The folder in which the client starts it, and which `${workspaceFolder}` names. */
  workspace: string;
}

export interface ClientConfig {
  file: string;
  /** Byte for byte, with any BOM. */
  text: string;
  isToml: boolean;
  /** Whether the client fills in `${…}`. */
  hasVariables: boolean;
  /** The ids of VS Code's `inputs` that it hides as they are typed. */
  passwords: string[];
  entries: ClientEntry[];
}

/** Where each client keeps its servers. The last is VS Code's `settings.json`. */
const SECTIONS = [["mcpServers"], ["servers"], ["mcp_servers"], ["mcp", "servers"]];

/** Reads the configuration of Claude Code, Claude Desktop, Cursor, VS Code or Codex. */
export function readClientConfig(file: string): ClientConfig {
  const isToml = file.toLowerCase().endsWith(".toml");
  const content = readText(file);
  const root = isToml ? parseToml(content, file) : parseJsonc(content, { file, code: "InvalidMcpClientConfig" }).value;

  const folder = dirname(resolve(file));
  const workspace = [".cursor", ".vscode", ".codex"].includes(basename(folder)) ? dirname(folder) : folder;
  const entries = [
    ...SECTIONS.flatMap((section) => entriesIn(root, section, workspace)),
    ...Object.keys(objectAt(root, ["projects"])).flatMap((project) =>
      entriesIn(root, ["projects", project, "mcpServers"], project)
    ),
  ];
  if (entries.length === 0) {
    throw new ToubaError("InvalidMcpClientConfig", `${file} lists no MCP server`, {
      help: 'name the file that has "mcpServers", "servers" or [mcp_servers.NAME]',
      place: { file },
    });
  }
  const inputs = [objectAt(root, []).inputs, objectAt(root, ["mcp"]).inputs].flat().filter(isObject);
  return {
    file,
    text: new TextDecoder("utf-8", { ignoreBOM: true }).decode(readBytes(file)),
    isToml,
    hasVariables: !isToml && basename(file) !== "claude_desktop_config.json",
    passwords: inputs.filter(({ password }) => password === true).map(({ id }) => asText(id)),
    entries,
  };
}

/** The configuration's text with these entries' fields changed, and all else as it was. */
export function withEntries({ text, isToml }: ClientConfig, entries: Pick<ClientEntry, "path" | "fields">[]): string {
  const bom = text.startsWith("\ufeff") ? "\ufeff" : "";
  const replace = isToml ? replaceTomlEntry : replaceJsonEntry;
  return bom + entries.reduce((edited, { path, fields }) => replace(edited, path, fields), text.slice(bom.length));
}

export function goesThroughTouba({ fields: { args } }: ClientEntry): boolean {
  return Array.isArray(args) && /(^| )mcp serve .*--(manifest|project|run-plan)\b/.test(args.join(" "));
}

function entriesIn(root: unknown, section: string[], workspace: string): ClientEntry[] {
  return Object.entries(objectAt(root, section))
    .flatMap(([name, fields]) => isObject(fields) ? [{ name, path: [...section, name], fields, workspace }] : []);
}

function objectAt(root: unknown, path: string[]): Fields {
  const found = path.reduce((value, key) => isObject(value) ? value[key] : undefined, root);
  return isObject(found) ? found : {};
}

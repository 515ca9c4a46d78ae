import { type Manifest, MANIFEST_VERSION, parseManifest } from "../../../core/authority/manifest/manifest.ts";
import type { Pins } from "../../../core/authority/servers/pins.ts";
import type { ToubaError } from "../../../core/errors/touba_error.ts";
import { JsonEditor } from "../../../core/json/json_editor.ts";
import { parseJsonc } from "../../../core/json/jsonc.ts";
import { readTextIfPresent } from "../../../platform/files/read_text.ts";
import { prettyJson, replaceFile, statIfPresent } from "../../../platform/files/write_file.ts";
import { readPins } from "../../../platform/project/pins_file.ts";
import { type ProfileEntry, readProfile, SECRETS_VERSION } from "../../../platform/secrets/profile.ts";
import { DEFAULT_STORE_PATH, readStore } from "../../../platform/secrets/store.ts";
import { updateStore } from "../../../platform/secrets/update_store.ts";
import { writePins } from "../pin/pin_servers.ts";
import { invalidEntry } from "./client_config.ts";
import { UNTRUSTED_DATA_RULE } from "./first_policy.ts";
import { Handles, type HandleSource } from "./handles.ts";
import type { Handler } from "./translate_entry.ts";

export const MANIFEST_FILE = "touba.manifest.json";
export const PROFILE_FILE = "touba.secrets.json";

/** A person's calls hold their files and messages, and a new manifest does not keep those for ever. */
const EMPTY_MANIFEST = prettyJson({ manifest_version: MANIFEST_VERSION, retention: { values: "7d" } });
const EMPTY_PROFILE = prettyJson({ secrets_version: SECRETS_VERSION, secrets: {} });

/** What tells one server from another, as a manifest writes it. */
export interface WrittenServer {
  handler: Handler;
  secrets?: string[];
  sandbox?: { required?: boolean };
  timeout_ms?: number;
  tools?: Record<string, unknown>;
}

/** The files of the current folder that an adoption adds to. Nothing that is in them already is changed. */
export class GatewayFolder {
  readonly handles: Handles;
  readonly pins: Pins;
  /** The manifest's servers, as they are written. */
  readonly servers: Record<string, WrittenServer>;
  readonly hasUntrustedDataRule: boolean;
  readonly isNew: boolean = !statIfPresent(MANIFEST_FILE);
  readonly #manifestText = readTextIfPresent(MANIFEST_FILE) ?? EMPTY_MANIFEST;
  readonly #profile = statIfPresent(PROFILE_FILE) ? readProfile(PROFILE_FILE).value.secrets : new Map();

  constructor() {
    this.pins = readPins(parseManifest(this.#manifestText, MANIFEST_FILE));
    const written = parseJsonc(this.#manifestText, { file: MANIFEST_FILE, code: "InvalidToolBindingManifest" });
    this.servers = (written.value as Partial<Pick<GatewayFolder, "servers">>).servers ?? {};
    this.hasUntrustedDataRule = "untrusted_data" in (written.value as object);
    const stored = readStore(DEFAULT_STORE_PATH) ?? new Map<string, string>();
    this.handles = new Handles([
      ...[...stored].map(([name, value]): [string, HandleSource] => [name, { source: "touba_store", value }]),
      ...[...this.#profile].map((
        [handle, entry],
      ): [string, HandleSource | undefined] => [handle, sourceOf(entry, stored)]),
    ]);
  }

  /** The manifest with these servers added, each given as the text of its object. */
  manifestWith(servers: Map<string, string>): string {
    const editor = new JsonEditor(this.#manifestText);
    const marker = crypto.randomUUID();
    if (!this.hasUntrustedDataRule) editor.add(["untrusted_data"], UNTRUSTED_DATA_RULE);
    for (const name of servers.keys()) editor.add(["servers", name], { [marker]: name });
    const newline = this.#manifestText.includes("\r\n") ? "\r\n" : "\n";
    const placed = new RegExp(`^([ \\t]*)(.*?)\\{\\s*"${marker}": ?"(.+?)"\\s*\\}`, "gm");
    let text = editor.text;
    // A manifest that is written on one line has several of them in that line.
    while (text.includes(marker)) {
      text = text.replace(
        placed,
        (_, indent, before, name) => indent + before + servers.get(name)!.replaceAll("\n", newline + indent),
      );
    }
    return text;
  }

  /** The manifest with those of these servers that it lacks. A fault in it names `file`. */
  trialManifest(servers: Map<string, string>, file = MANIFEST_FILE): Manifest {
    return parseManifest(this.manifestWith(new Map([...servers].filter(([name]) => !(name in this.servers)))), file);
  }

  /**
   * Adds to the files as they are now, since someone may have edited them while the servers were being pinned. Keys go
   * first, so that a process which is killed halfway has lost none.
   */
  save(servers: Map<string, string>, pins: Pins, used: string[]): void {
    const now = new GatewayFolder();
    const handles = [...new Set(used)].filter((handle) => !this.#profile.has(handle));
    if (servers.keys().some((name) => name in now.servers) || handles.some((handle) => now.#profile.has(handle))) {
      throw changedMeanwhile(MANIFEST_FILE);
    }
    updateStore(DEFAULT_STORE_PATH, (store) => {
      for (const handle of handles) {
        const source = this.handles.sourceOf(handle);
        if (source.source === "touba_store") store.set(handle, source.value);
      }
    });
    this.#addToProfile(handles);
    const text = now.manifestWith(servers);
    writePins(parseManifest(text, MANIFEST_FILE), new Map([...now.pins, ...pins]));
    replaceFile(MANIFEST_FILE, text);
  }

  /** Adds the entries that the manifest lacks, and their handles. */
  saveClients(entries: Map<string, { secrets: string[] }>): void {
    const { clients } = parseManifest(this.#manifestText, MANIFEST_FILE).value;
    const added = [...entries].filter(([name]) => !clients.has(name));
    if (added.length === 0) return;
    const editor = new JsonEditor(this.#manifestText);
    for (const [name, entry] of added) editor.add(["clients", name], entry);
    parseManifest(editor.text, MANIFEST_FILE);
    this.#addToProfile(added.flatMap(([, { secrets }]) => secrets).filter((handle) => !this.#profile.has(handle)));
    replaceFile(MANIFEST_FILE, editor.text);
  }

  #addToProfile(handles: string[]): void {
    const profile = new JsonEditor(readTextIfPresent(PROFILE_FILE) ?? EMPTY_PROFILE);
    for (const handle of handles) profile.add(["secrets", handle], this.handles.profileEntry(handle));
    replaceFile(PROFILE_FILE, profile.text);
  }
}

export function changedMeanwhile(file: string): ToubaError {
  return invalidEntry(`${file} changed while the servers were being pinned`, "run the command again");
}

function sourceOf(entry: ProfileEntry, stored: Map<string, string>): HandleSource | undefined {
  if (entry.source === "env") return { source: "env", name: entry.name };
  if (entry.source === "dotenv") return { source: "dotenv", path: entry.path, name: entry.name };
  const value = entry.source === "touba_store" && entry.path === DEFAULT_STORE_PATH
    ? stored.get(entry.name)
    : undefined;
  return value === undefined ? undefined : { source: "touba_store", value };
}

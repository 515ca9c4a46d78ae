/** Writes a remembered answer into the text of a manifest, and takes one out, keeping its layout and comments. */

import { collect } from "../../core/authority/grants/preflight.ts";
import { type Manifest, parseManifest } from "../../core/authority/manifest/manifest.ts";
import { entryFor, keysFor } from "../../core/authority/manifest/servers.ts";
import type { Rememberable } from "../../core/authority/rules/remembering.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { isObject } from "../../core/json/is_object.ts";
import { isSame } from "../../core/json/is_same.ts";
import { JsonEditor } from "../../core/json/json_editor.ts";
import { parseJsonc } from "../../core/json/jsonc.ts";

const LIST_PATHS = {
  unless: ["approval_policy", "unless"],
  allow: ["trust", "allow"],
  network_hosts: ["sandbox", "network_hosts"],
} as const;

/** Throws if the manifest has a fault, or no longer has what the answer is about. */
export function withRemembered(text: string, file: string, remembered: Rememberable): string {
  const editor = new JsonEditor(text);
  const manifest = parseManifest(text, file);
  const at = pathOf(manifest, remembered);
  const written = (path: string[]): unknown => valueAt(editor.text, file, path);
  if (at[2] === "tools" && written(at) === undefined) {
    // Only one entry applies to a tool, so its new entry starts as a copy of the pattern that used to match it.
    const [key] = keysFor(manifest.value.servers.get(at[1]!)!, at[3]!);
    editor.add(at, written([...at.slice(0, 3), key!]));
  }
  for (const list of remembered.lists) {
    const [key, field] = LIST_PATHS[list];
    // A key of an entry replaces the server's, so it starts as a copy of that.
    const inherited = at[2] === "tools" ? written([...at.slice(0, 2), key]) : undefined;
    if (written([...at, key]) === undefined && inherited !== undefined) editor.add([...at, key], inherited);
    // With no policy there is nothing to be exempt from, and adding the key would create one.
    if (list === "unless" && written([...at, key]) === undefined) continue;
    if (indexOf(written([...at, key, field]), remembered, list) < 0) {
      editor.append([...at, key, field], itemOf(remembered, list));
    }
  }
  parseManifest(editor.text, file);
  return editor.text;
}

/** Removes a remembered answer. Returns the same text if the manifest does not hold it. */
export function withoutRemembered(text: string, file: string, remembered: Rememberable): string {
  const editor = new JsonEditor(text);
  const at = collect([], () => pathOf(parseManifest(text, file), remembered));
  for (const list of at ? remembered.lists : []) {
    const path = [...at!, ...LIST_PATHS[list]];
    const index = indexOf(valueAt(editor.text, file, path), remembered, list);
    if (index >= 0) editor.removeItem(path, index);
  }
  return editor.text;
}

/** An `allow` condition exempts only the targets that it names, and `$` names them all. */
function itemOf({ condition }: Rememberable, list: Rememberable["lists"][number]): unknown {
  if (list === "network_hosts") return condition.host!.hosts![0];
  return list === "allow" ? { ...condition, $: {} } : condition;
}

function indexOf(items: unknown, remembered: Rememberable, list: Rememberable["lists"][number]): number {
  return Array.isArray(items) ? items.findIndex((item) => isSame(item, itemOf(remembered, list))) : -1;
}

function pathOf(manifest: Manifest, { subject, lists }: Rememberable): string[] {
  const { bindings, servers } = manifest.value;
  if (lists.includes("network_hosts")) {
    const [section, name] = subject.split(/\.(.*)/s) as ["servers" | "bindings" | "clients", string];
    if (manifest.value[section].has(name)) return [section, name];
  } else if (bindings.has(subject)) return ["bindings", subject];
  else {
    const [, name = "", tool = ""] = /^tool:mcp\.([^/]+)\/(.*)$/s.exec(subject) ?? [];
    if (servers.has(name) && entryFor(servers.get(name)!, tool)) return ["servers", name, "tools", tool];
  }
  throw new ToubaError("AnswerNotRememberable", `${manifest.file} no longer has ${subject}`, {
    help: "approve it once",
  });
}

function valueAt(text: string, file: string, path: string[]): unknown {
  const { value } = parseJsonc(text, { file, code: "InvalidToolBindingManifest", keepsLongIntegers: true });
  return path.reduce((part, key) => isObject(part) && Object.hasOwn(part, key) ? part[key] : undefined, value);
}

import { type Manifest, parseManifest } from "../../../core/authority/manifest/manifest.ts";
import { bindServers } from "../../../core/authority/servers/bind_servers.ts";
import { type Installed, type Pins, PINS_VERSION, type ServerPins } from "../../../core/authority/servers/pins.ts";
import { serversNamed } from "../../../core/authority/servers/servers_named.ts";
import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { JsonEditor } from "../../../core/json/json_editor.ts";
import { parseJsonc } from "../../../core/json/jsonc.ts";
import { reviewableJson } from "../../../core/json/reviewable_json.ts";
import { readText } from "../../../platform/files/read_text.ts";
import { replaceFile } from "../../../platform/files/write_file.ts";
import type { BoundServer } from "../../../platform/mcp/transport.ts";
import { packageToInstall, resolvePackage } from "../../../platform/packages/install_package.ts";
import { isInstallOf, packageCommandOf } from "../../../platform/packages/package_command.ts";
import { pinsPath, readPins } from "../../../platform/project/pins_file.ts";
import { boundToServer, type SecretsSource, surveyServer } from "../survey_server.ts";
import { describeChanges } from "./describe_changes.ts";

const FIRST_START_MS = 120_000;

export interface PinRequest extends SecretsSource {
  /** As it was parsed, with no pins. Its file need not exist. */
  manifest: Manifest;
  /** With none named, every server is asked. */
  names?: string[];
  /** Moves each server that Touba installs to the latest version of its package. */
  upgrade?: boolean;
  signal: AbortSignal;
}

export interface Pinned {
  /** The pins as they were, with those of each server that answered brought up to date. */
  pins: Pins;
  /** For each server that was asked, what differs from its old pins, or why it could not be asked. */
  outcomes: Map<string, { changes: string[] } | { error: ToubaError }>;
}

/** Asks servers what they offer. It writes nothing, and one that fails does not fail the others. */
export async function pinServers(request: PinRequest): Promise<Pinned> {
  const { manifest, signal } = request;
  const pins = readPins(manifest);
  // This reports any fault in the manifest itself before a server is started.
  bindServers(manifest, new Map());
  const outcomes: Pinned["outcomes"] = new Map();
  const chosen = serversNamed(manifest, request.names);
  const surveys = await Promise.allSettled(chosen.map(([name]) => pinServer(name, pins.get(name)?.installed, request)));
  signal.throwIfAborted();
  surveys.forEach((survey, index) => {
    const [name, server] = chosen[index]!;
    if (survey.status === "rejected") {
      const { code, message, help, place } = asToubaError(survey.reason);
      const own = place?.file === manifest.file ? place : manifest.placeOf(["servers", name], "key");
      return outcomes.set(name, { error: new ToubaError(code, message, { help, place: own }) });
    }
    const changes = describeChanges(server, pins.get(name), survey.value);
    // A server that only reorders its sets leaves the file, and so the lock, as it is.
    if (changes.length > 0) pins.set(name, survey.value);
    return outcomes.set(name, { changes });
  });
  return { pins, outcomes };
}

/** Also installs a package that the command names by its version. An upgrade first moves the command to the latest. */
async function pinServer(name: string, pinned: Installed | undefined, request: PinRequest): Promise<ServerPins> {
  const { manifest, signal, upgrade } = request;
  const bound = boundToServer(manifest, name, request);
  const wanted = packageToInstall(bound);
  if (!wanted || (wanted.version === undefined && !upgrade)) return await listServer(manifest, name, request, signal);
  const installed = upgrade || !pinned || !isInstallOf(wanted, pinned)
    ? await resolvePackage(bound, upgrade ? `${wanted.name}${wanted.extras}@latest` : wanted.spec, signal)
    : pinned;
  const spec = upgrade ? installed.package : wanted.spec;
  const server = manifest.value.servers.get(name)!;
  const handler = { ...server.handler, args: bound.binding.handler.args.with(wanted.specIndex, spec) };
  const moved = { ...manifest, value: { ...manifest.value, servers: new Map([[name, { ...server, handler }]]) } };
  return await listServer(moved, name, { ...request, installed: { ...installed, package: spec } }, signal);
}

/** What one server offers now. A first start may have the server to download, so it gets longer than a call does. */
export async function listServer(
  manifest: Manifest,
  name: string,
  options: SecretsSource & Pick<BoundServer, "installed" | "onRefusedHost">,
  signal: AbortSignal,
): Promise<ServerPins> {
  const { installed, onRefusedHost } = options;
  const bound = boundToServer(manifest, name, options);
  const binding = { ...bound.binding, timeout_ms: Math.max(bound.binding.timeout_ms, FIRST_START_MS) };
  const found = await surveyServer({ ...bound, binding, installed, onRefusedHost }, signal);
  // Check that the pins can be read back, since an unreadable file would lose the other servers' pins too.
  parseJsonc(formatPins(new Map([[name, found]])), { file: `what the server ${name} lists`, code: "McpProtocolError" });
  return installed ? { ...found, installed } : found;
}

/** Makes each of these servers' commands name the version that its pins have. The rest of the file stays as it is. */
export function writeVersions({ file }: Manifest, pins: Pins, names: string[]): void {
  const text = readText(file);
  const editor = new JsonEditor(text);
  for (const [name, { handler }] of serversNamed(parseManifest(text, file), names)) {
    const wanted = "command" in handler ? packageCommandOf(handler.command, handler.args) : undefined;
    const spec = pins.get(name)?.installed?.package;
    if (wanted && spec) editor.replace(["servers", name, "handler", "args", wanted.specIndex], spec);
  }
  if (editor.text !== text) replaceFile(file, editor.text);
}

export function writePins(manifest: Manifest, pins: Pins): void {
  replaceFile(pinsPath(manifest), formatPins(pins));
}

function formatPins(pins: Pins): string {
  return `${reviewableJson({ pins_version: PINS_VERSION, servers: Object.fromEntries(pins) }, 2)}\n`;
}

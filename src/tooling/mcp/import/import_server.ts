import { isAbsolute, join } from "node:path";
import { type Manifest, MANIFEST_VERSION, parseManifest } from "../../../core/authority/manifest/manifest.ts";
import { entryFor } from "../../../core/authority/manifest/servers.ts";
import { bindServers } from "../../../core/authority/servers/bind_servers.ts";
import type { Listed, Pins, ServerPins } from "../../../core/authority/servers/pins.ts";
import { isFeatureTool } from "../../../core/authority/servers/server_refs.ts";
import { serversNamed } from "../../../core/authority/servers/servers_named.ts";
import type { Diagnostic } from "../../../core/errors/diagnostic.ts";
import { nearest } from "../../../core/errors/nearest.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { reviewableJson } from "../../../core/json/reviewable_json.ts";
import { readText } from "../../../platform/files/read_text.ts";
import { portablePath } from "../../../platform/files/relative_paths.ts";
import { createFile, replaceFile, statIfPresent } from "../../../platform/files/write_file.ts";
import { pinsPath, readPins } from "../../../platform/project/pins_file.ts";
import { JsonEditor } from "../../../core/json/json_editor.ts";
import { describeChanges } from "../pin/describe_changes.ts";
import { listServer, writePins } from "../pin/pin_servers.ts";
import { type ModuleNeeds, writeModule } from "./write_module.ts";

/** A server that no manifest has yet. Paths are as the user typed them, relative to the current folder. */
export interface NewServer {
  reachedBy: { commandLine: string[]; env: string[] } | { url: string; headers: Record<string, string> };
  needs: ModuleNeeds;
  sandbox: { read: string[]; write: string[] } | "unconfined";
}

export interface ImportRequest {
  module: string;
  server: NewServer | { name: string; manifestFile: string };
  /** The server's names for the tools to import. With none, all are. */
  only: string[];
  secretsProfile: string | undefined;
  folder: string;
  signal: AbortSignal;
}

export interface Imported {
  files: string[];
  count: number;
  warnings: Diagnostic[];
}

/** Writes a module of types for a server's tools, their bindings, and the server and its pins unless they are there. */
export async function importServer(request: ImportRequest): Promise<Imported> {
  const { module, folder, only, server: source } = request;
  const isNew = "reachedBy" in source;
  const moduleFile = `${join(folder, ...module.split("."))}.tb`;
  const { name, manifestFile } = isNew
    ? { name: module, manifestFile: join(folder, `${module}.manifest.json`) }
    : source;
  const existing = [moduleFile, ...isNew ? [manifestFile] : []].find((file) => statIfPresent(file));
  if (existing) throw alreadyThere(existing);

  const editor = new JsonEditor(isNew ? manifestText(name, serverEntry(source, folder)) : readText(manifestFile));
  const { manifest, pinned, pins } = await pinOnce(request, editor.text, manifestFile, name).catch((thrown) => {
    throw isNew && thrown instanceof ToubaError ? beforeWriting(thrown, manifestFile) : thrown;
  });
  const server = manifest.value.servers.get(name)!;
  const tools = pinned.tools.filter((tool) => !isFeatureTool(tool.name) && (isNew || entryFor(server, tool.name)));
  const needs = { requires: server.grants, secrets: server.secrets };
  const { text, declared, warnings } = writeModule(
    module,
    choose(new Map(tools.map((tool) => [tool.name, tool])), only),
    needs,
  );
  if (declared.size < Math.max(1, new Set(only).size)) throw nothingWritten(warnings, declared.size);

  for (const [tool, { ref, wire }] of declared) {
    if (manifest.value.bindings.has(ref)) throw alreadyThere(`a binding for ${ref}`);
    // The tool gets no effect contract, because a server's own claims about its side effects are not trusted.
    if (isNew) editor.add(["servers", name, "tools", tool], {});
    const handler = { kind: "mcp", server: name, tool, ...wire.size > 0 && { wire: Object.fromEntries(wire) } };
    editor.add(["bindings", ref], { handler });
  }
  const written = isNew ? `${reviewableJson(JSON.parse(editor.text), 2)}\n` : editor.text;
  createFile(moduleFile, text);
  try {
    if (pins) writePins(manifest, pins);
    (isNew ? createFile : replaceFile)(manifestFile, written);
  } catch (thrown) {
    Deno.removeSync(moduleFile);
    throw thrown;
  }
  const otherFeatures = ["resources", "prompts"].filter((feature) => isNew && pinned.capabilities[feature]);
  return {
    files: [moduleFile, manifestFile, ...pins ? [pinsPath(manifest)] : []],
    count: declared.size,
    warnings: [...warnings, ...otherFeatures.map(unsupported)],
  };
}

/** What the server offers, and the pins to write if it had none. An import never changes a pin that was reviewed. */
async function pinOnce(
  request: ImportRequest,
  text: string,
  file: string,
  name: string,
): Promise<{ manifest: Manifest; pinned: ServerPins; pins?: Pins }> {
  const manifest = parseManifest(text, file);
  const [, server] = serversNamed(manifest, [name])[0]!;
  const pins = readPins(manifest);
  bindServers(manifest, pins);
  const reviewed = pins.get(name);
  if (reviewed && !("reachedBy" in request.server)) return { manifest, pinned: reviewed };
  const pinned = await listServer(manifest, name, request, request.signal);
  if (!reviewed) return { manifest, pinned, pins: pins.set(name, pinned) };
  if (describeChanges(server, reviewed, pinned).length === 0) return { manifest, pinned };
  throw alreadyThere(`another server called ${name} in ${pinsPath(manifest)}`);
}

function manifestText(name: string, server: unknown): string {
  return JSON.stringify({ manifest_version: MANIFEST_VERSION, servers: { [name]: server } }, null, 2);
}

/** The server's tools are not offered to clients, since that would bypass the rules that the program's bindings add. */
function serverEntry({ reachedBy, needs, sandbox }: NewServer, folder: string): unknown {
  const portable = (path: string): string => isAbsolute(path) ? path : portablePath(folder, path);
  const launch = ([command = "", ...args]: string[], env: string[]): object => ({
    command: /[\\/]/.test(command) ? portable(command).replace(/^(?=[^\\/]*$)/, "./") : command,
    args,
    ...portable(".") !== "." && { cwd: portable(".") },
    ...env.length > 0 && { env },
  });
  return {
    handler: { kind: "mcp", ..."url" in reachedBy ? reachedBy : launch(reachedBy.commandLine, reachedBy.env) },
    grants: needs.requires,
    secrets: needs.secrets,
    ...sandbox === "unconfined" ? { sandbox: { required: false } } : sandbox.read.length + sandbox.write.length > 0 &&
      { sandbox: { read_paths: sandbox.read.map(portable), write_paths: sandbox.write.map(portable) } },
    offered: false,
  };
}

/** Rewords an error that would point at a manifest which has not been written yet. */
function beforeWriting(error: ToubaError, manifestFile: string): ToubaError {
  const { code, message, help, place } = error;
  if (code === "McpLoginRequired") {
    const steps = "add it to a manifest's servers, run touba mcp login NAME, and import it with --server NAME";
    return new ToubaError(code, message, { help: steps });
  }
  return place?.file === manifestFile ? new ToubaError(code, message, { help }) : error;
}

function alreadyThere(what: string): ToubaError {
  return new ToubaError("FileAlreadyExists", `${what} is there already, and an import replaces nothing`, {
    help: "choose another --module, or import into another folder with --out and compare the two",
  });
}

function choose(tools: Map<string, Listed>, only: string[]): Listed[] {
  const missing = only.find((name) => !tools.has(name));
  if (missing === undefined) return [...tools.values()].filter(({ name }) => only.length === 0 || only.includes(name));
  const near = nearest(missing, tools.keys());
  throw new ToubaError("McpToolMissing", "--only names a tool that the server does not have, or hides", {
    help: near ? `did you mean ${near}?` : `its tools are: ${[...tools.keys()].join(", ")}`,
  });
}

function nothingWritten(warnings: Diagnostic[], declared: number): ToubaError {
  if (warnings.length === 0) {
    return new ToubaError("McpToolMissing", "the server has no tools", { help: "check the arguments that it needs" });
  }
  const message = declared === 0 ? "no tool could be declared" : "a tool that --only names could not be declared";
  return new ToubaError("McpSchemaUnsupported", `${message}, so nothing was written`, {
    help: "import other tools with --only",
    others: warnings,
  });
}

function unsupported(feature: string): Diagnostic {
  const message = `the server also has ${feature}, which are not imported`;
  return {
    severity: "warning",
    code: "McpFeatureUnsupported",
    message,
    help: "to pass them on to clients, set offered and forward on the server",
  };
}

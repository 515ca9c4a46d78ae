import { isAbsolute, join } from "node:path";
import type { Tool } from "../../../core/air/model.ts";
import { MANIFEST_VERSION, parseManifest } from "../../../core/authority/manifest/manifest.ts";
import type { Listed, ServerPins } from "../../../core/authority/servers/pins.ts";
import { SERVER_TIMEOUT_MS } from "../../../core/authority/servers/server_binding.ts";
import type { Diagnostic } from "../../../core/errors/diagnostic.ts";
import { nearest } from "../../../core/errors/nearest.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { createFile, statIfPresent } from "../../../platform/files/write_file.ts";
import { generateBinding } from "../../scaffold/generate_manifest.ts";
import { portablePath } from "../../../platform/files/relative_paths.ts";
import { digestOfTool } from "../../../platform/mcp/tool_digest.ts";
import { reviewableJson } from "../../../core/json/reviewable_json.ts";
import { boundTo, surveyServer } from "../survey_server.ts";
import { type Needs, writeModule } from "./write_module.ts";

/** Paths are as the user typed them, relative to the current folder. */
export interface ImportRequest {
  module: string;
  commandLine: string[];
  /** The server's names for the tools to import. With none, all are. */
  only: string[];
  needs: Needs;
  env: string[];
  sandbox: { read: string[]; write: string[] } | undefined;
  secretsProfile: string | undefined;
  folder: string;
  signal: AbortSignal;
}

export interface Imported {
  moduleFile: string;
  manifestFile: string;
  count: number;
  warnings: Diagnostic[];
}

const STAND_IN = "tool:mcp/the_server";

/** Writes a module and a manifest for a server's tools: both files, or neither. */
export async function importServer(request: ImportRequest): Promise<Imported> {
  const { module, folder, only, needs } = request;
  const moduleFile = `${join(folder, ...module.split("."))}.tb`;
  const manifestFile = join(folder, `${module}.manifest.json`);
  const existing = [moduleFile, manifestFile].find((file) => statIfPresent(file));
  if (existing) {
    throw new ToubaError("FileAlreadyExists", `${existing} is there already, and an import replaces nothing`, {
      help: "choose another --module, or import into another folder with --out and compare the two",
    });
  }

  const found = await survey(request, manifestFile);
  const tools = new Map(found.tools.map((tool) => [tool.name, tool]));
  const otherFeatures = ["resources", "prompts"].filter((feature) => found.capabilities[feature]);
  const { text, declared, warnings } = writeModule(module, choose(tools, only), needs);
  if (declared.size < Math.max(1, new Set(only).size)) throw nothingWritten(warnings, declared.size);

  const bindings = [...declared].map(([name, { ref, wire }]) => [ref, bindingFor(request, tools.get(name)!, wire)]);
  const manifest = { manifest_version: MANIFEST_VERSION, bindings: Object.fromEntries(bindings) };
  createFile(moduleFile, text);
  try {
    createFile(manifestFile, `${reviewableJson(manifest, 2)}\n`);
  } catch (thrown) {
    Deno.removeSync(moduleFile);
    throw thrown;
  }
  return { moduleFile, manifestFile, count: declared.size, warnings: [...warnings, ...otherFeatures.map(unsupported)] };
}

async function survey(request: ImportRequest, manifestFile: string): Promise<ServerPins> {
  const bindings = { [STAND_IN]: bindingFor(request, { name: "none" }) };
  const signature = { description: null, takes: [], gives: null, memories: [], approval: null };
  const tool: Tool = { kind: "tool", ref: STAND_IN, at: "", ...signature, ...request.needs };
  try {
    const manifest = parseManifest(JSON.stringify({ manifest_version: MANIFEST_VERSION, bindings }), manifestFile);
    return await surveyServer(boundTo(manifest, tool, request), request.signal);
  } catch (thrown) {
    if (!(thrown instanceof ToubaError && thrown.place?.file === manifestFile)) throw thrown;
    // Its place is in a manifest that has not been written.
    throw new ToubaError(thrown.code, thrown.message, { help: thrown.help });
  }
}

/** It has no effect contract: a server's own word on what its tools change is not to be trusted. */
function bindingFor(
  { commandLine: [command = "", ...args], needs, env, sandbox, folder }: ImportRequest,
  tool: Listed,
  wire: ReadonlyMap<string, unknown> = new Map(),
): unknown {
  const portable = (path: string): string => isAbsolute(path) ? path : portablePath(folder, path);
  const handler = {
    kind: "mcp",
    command: /[\\/]/.test(command) ? portable(command).replace(/^(?=[^\\/]*$)/, "./") : command,
    args,
    ...portable(".") !== "." && { cwd: portable(".") },
    ...env.length > 0 && { env },
    tool: tool.name,
    tool_digest: { kind: "sha256", value: digestOfTool(tool) },
    ...wire.size > 0 && { wire: Object.fromEntries(wire) },
  };
  return {
    ...generateBinding({ ...needs, memories: [] }, handler),
    timeout_ms: SERVER_TIMEOUT_MS,
    ...sandbox && {
      sandbox: { required: true, read_paths: sandbox.read.map(portable), write_paths: sandbox.write.map(portable) },
    },
  };
}

function choose(tools: Map<string, Listed>, only: string[]): Listed[] {
  const missing = only.find((name) => !tools.has(name));
  if (missing === undefined) return [...tools.values()].filter(({ name }) => only.length === 0 || only.includes(name));
  const near = nearest(missing, tools.keys());
  throw new ToubaError("McpToolMissing", "--only names a tool that the server does not have", {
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
    help: "to pass them on, put it under the manifest's servers",
  };
}

import { dirname, join, resolve } from "node:path";
import type { Capability, Tool } from "../../core/air/model.ts";
import { Program } from "../../core/air/program.ts";
import { nameOf } from "../../core/air/refs.ts";
import { isUnconfined, layersOf, UNCONFINED } from "../../core/authority/grants/permissions.ts";
import { type Binding, type Manifest, parseManifest } from "../../core/authority/manifest/manifest.ts";
import type { Diagnostic } from "../../core/errors/diagnostic.ts";
import { JsonEditor } from "../../core/json/json_editor.ts";
import { infoOf, isFile, realPath } from "../../platform/files/paths.ts";
import { readText } from "../../platform/files/read_text.ts";
import { portablePath } from "../../platform/files/relative_paths.ts";
import { prettyJson, statIfPresent } from "../../platform/files/write_file.ts";
import { buildPaths, builtFiles, type CompiledProject, planOf } from "../../platform/project/build.ts";
import { compileProject } from "../../platform/project/compile_project.ts";
import { sourcesBelow } from "../../platform/project/find_sources.ts";
import { type Project, type RunProfile, STARTER_ENTRY } from "../../platform/project/project_file.ts";
import { readProfile, SECRETS_VERSION } from "../../platform/secrets/profile.ts";
import { DEFAULT_STORE_PATH } from "../../platform/secrets/store.ts";
import { type FileChange, readVerbatim } from "./change.ts";
import { type CompletedManifest, completeManifest } from "./complete_manifest.ts";
import { schemaReference, usesEditorFiles } from "./editor_files.ts";
import { DEFAULT_HANDLER_ROOT, generateManifest, isWithoutEffect } from "./generate_manifest.ts";
import { prepareCode } from "./prepare_code.ts";

/** All that `prepare` would do. Working it out writes nothing. */
export interface Preparation extends Pick<CompletedManifest, "withheld" | "leftover"> {
  /** Files that people review and commit. */
  reviewed: FileChange[];
  /** Files that may be missing without the project being out of date, such as those under `.touba/build`. */
  derived: FileChange[];
  /** Every file that it may ever have written. */
  owned: string[];
  /** Notes on the bindings for a reviewer. They do not make the project out of date. */
  remarks: string[];
  warnings: Diagnostic[];
}

export async function prepare(project: Project, { grant }: { grant: boolean }): Promise<Preparation> {
  const compiled = compileProject(project);
  const program = new Program(compiled.air);
  const { change, manifest, withheld, leftover } = prepareManifest(project, program, grant);
  const tools = program.all("tool");
  const code = prepareCode(project, program, manifest);
  const handles = [...new Set([...tools.flatMap((tool) => tool.secrets), ...secretsOutsideTools(manifest)])];
  const profiles = project.profiles.flatMap((profile) => prepareSecrets(project, profile, handles));
  const entry = prepareEntry(project, compiled);
  // Bindings may share a handler, and run profiles a secrets profile.
  const reviewed = [...Map.groupBy([...code.reviewed, ...profiles, ...change, ...entry], ({ path }) => path).values()]
    .map(([first]) => first!);
  const ofProfiles = project.profiles.flatMap((each) => [each.secrets, ...Object.values(buildPaths(project, each))]);
  return {
    reviewed,
    owned: [project.file, project.manifest, ...ofProfiles, ...code.owned],
    derived: [...code.unused, ...await prepareBuilds(project, compiled, reviewed)],
    withheld,
    leftover,
    remarks: [
      ...tools.flatMap((tool) => remarksOn(tool, manifest.value.bindings.get(tool.ref)!)),
      ...code.remarks,
      ...unimportedSources(project, compiled).map((file) => `${file} is not part of the program: nothing imports it`),
    ],
    warnings: compiled.warnings,
  };
}

function prepareManifest(
  project: Project,
  program: Program,
  grant: boolean,
): Pick<Preparation, "withheld" | "leftover"> & { change: FileChange[]; manifest: Manifest } {
  const path = project.manifest;
  const layout = { command: project.handlerCommand, root: DEFAULT_HANDLER_ROOT };
  if (!statIfPresent(path)) {
    const text = prettyJson({ ...schemaOf(project, path, "manifest"), ...generateManifest(program, layout) });
    const details = program.all("tool").map(({ ref, requires, secrets }) => {
      return `binding for ${ref}, granted ${[...requires, ...secrets].join(", ") || "nothing"}`;
    });
    const change: FileChange[] = [{ action: "create", path, text, details }];
    return { change, manifest: parseManifest(text, path), withheld: [], leftover: [] };
  }
  const existing = parseManifest(readText(path), path);
  const { text, added, ...rest } = completeManifest(program, existing, readVerbatim(path), { layout, grant });
  const change: FileChange[] = added.length > 0 ? [{ action: "update", path, text, details: added }] : [];
  return { ...rest, change, manifest: parseManifest(text, path) };
}

/** Once the starter is replaced, writes the new entry into the project, so that a later strategy cannot displace it. */
function prepareEntry({ entry, file }: Project, compiled: CompiledProject): FileChange[] {
  if (entry !== STARTER_ENTRY || compiled.entry === undefined || compiled.entry === entry) return [];
  const editor = new JsonEditor(readVerbatim(file));
  editor.replace(["entry_ref"], compiled.entry);
  return [{ action: "update", path: file, text: editor.text, details: [`entry_ref ${compiled.entry}`] }];
}

function unimportedSources({ root }: Project, { sources }: CompiledProject): string[] {
  const folder = join(root, "src");
  const real = (file: string): string => realPath(resolve(file));
  const compiled = new Set(sources.map(real));
  return infoOf(folder)?.isDirectory ? sourcesBelow(folder).filter((file) => !compiled.has(real(file))) : [];
}

function secretsOutsideTools({ value }: Manifest): string[] {
  const ofTriggers = [...value.triggers.values()].flatMap(({ signature }) => signature?.secret ?? []);
  return [...value.provider_secrets, ...ofTriggers, ...[...value.servers.values()].flatMap(({ secrets }) => secrets)];
}

function schemaOf(project: Project, file: string, name: string): { $schema?: string } {
  return usesEditorFiles(project) ? { $schema: schemaReference(name, portablePath(dirname(file), project.root)) } : {};
}

function prepareSecrets(project: Project, { name, secrets: path }: RunProfile, handles: string[]): FileChange[] {
  const known = statIfPresent(path) && readProfile(path).value.secrets;
  const missing = handles.filter((handle) => !known?.has(handle));
  if (missing.length === 0) return [];
  const source = name === "dev"
    ? { source: "touba_store", path: portablePath(dirname(path), join(project.root, DEFAULT_STORE_PATH)) }
    : { source: "env" };
  const empty = { ...schemaOf(project, path, "secrets"), secrets_version: SECRETS_VERSION, secrets: {} };
  const editor = new JsonEditor(known ? readVerbatim(path) : prettyJson(empty));
  for (const handle of missing) editor.add(["secrets", handle], { ...source, name: handle });
  const details = missing.map((handle) => `${handle} from ${source.source}`);
  return [{ action: known ? "update" : "create", path, text: editor.text, details }];
}

async function prepareBuilds(
  project: Project,
  compiled: CompiledProject,
  reviewed: FileChange[],
): Promise<FileChange[]> {
  const willExist = (path: string): boolean => isFile(path) || reviewed.some((change) => change.path === path);
  const changes: FileChange[] = [];
  for (const profile of project.profiles) {
    const paths = buildPaths(project, profile);
    const files = await builtFiles(paths, compiled);
    files.set(paths.plan, prettyJson(planOf(project, profile, compiled, willExist)));
    for (const [path, text] of files) {
      if (!isFile(path)) changes.push({ action: "create", path, text });
      else if (readVerbatim(path) !== text) changes.push({ action: "update", path, text });
    }
  }
  return changes;
}

function remarksOn(tool: Tool, binding: Binding): string[] {
  const { grants, effect_contract } = binding;
  const name = nameOf(tool.ref);
  const isConfined = layersOf(binding).length > 0;
  const surplus = grants.filter((grant) => !tool.requires.includes(grant));
  const unopened = (list: "read_paths" | "write_paths", capability: Capability): string | false =>
    isConfined && tool.requires.includes(capability) && binding.sandbox[list] === undefined &&
    `${name} requires ${capability}, which opens nothing until its binding has sandbox.${list}`;
  return [
    unopened("read_paths", "filesystem_read"),
    unopened("write_paths", "filesystem_write"),
    isUnconfined(binding) && `${name} ${UNCONFINED}`,
    surplus.length > 0 && `${name} is granted ${surplus.join(", ")}, which it does not require`,
    effect_contract?.kind === "none" && !isWithoutEffect(tool.requires) &&
    `${name} has effect_contract "none", so a resumed run may call it again: keep that only if it changes nothing`,
  ].filter((remark) => remark !== false);
}

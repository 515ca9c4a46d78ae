import { join, posix, resolve } from "node:path";
import type { Tool } from "../../core/air/model.ts";
import type { Program } from "../../core/air/program.ts";
import { nameOf } from "../../core/air/refs.ts";
import type { Manifest } from "../../core/authority/manifest/manifest.ts";
import { isFile } from "../../platform/files/paths.ts";
import { portablePath } from "../../platform/files/relative_paths.ts";
import { statIfPresent } from "../../platform/files/write_file.ts";
import type { Project } from "../../platform/project/project_file.ts";
import { handlerEntry } from "../../platform/sandbox/handler_entry.ts";
import { type FileChange, readVerbatim } from "./change.ts";
import { DEFAULT_HANDLER_ROOT, handlerPath } from "./generate_manifest.ts";
import { Declarations } from "./languages/declarations.ts";
import { type Language, TYPES_STEM } from "./languages/language.ts";
import { languageOf, LANGUAGES, stubChanges, stubFiles, type StubOptions } from "./stub.ts";

/** What `prepare` would do to a project's code: the generated types, and a stub for each handler that is missing. */
export interface PreparedCode {
  reviewed: FileChange[];
  /** A missing file of types that no handler imports, as in a project that predates such files. */
  unused: FileChange[];
  owned: string[];
  remarks: string[];
}

interface Handler {
  tool: Tool;
  /** From the project's folder. */
  path: string;
  /** Set when Touba could have written the handler. */
  language: Language | undefined;
  exists: boolean;
}

export function typesPathOf({ typesName }: Language): string {
  return `${DEFAULT_HANDLER_ROOT}/${typesName}`;
}

export function prepareCode(project: Project, program: Program, manifest: Manifest): PreparedCode {
  const { root } = project;
  const declarations = new Declarations(program);
  const isProcess = ({ ref }: Tool): boolean => manifest.value.bindings.get(ref)!.handler.kind === "process";
  const handlers = program.all("tool").flatMap((tool) => findHandler(project, program, manifest, tool) ?? []);
  const code: PreparedCode = { reviewed: [], unused: [], owned: [], remarks: [] };

  for (const language of Object.values(LANGUAGES)) {
    const path = join(root, typesPathOf(language));
    const text = language.typesText(declarations);
    code.owned.push(path);
    if (isFile(path)) {
      if (!isSameCode(readVerbatim(path), text)) code.reviewed.push({ action: "update", path, text });
    } else if (handlers.some((handler) => handler.language === language && importsTypes(root, handler))) {
      code.reviewed.push({ action: "create", path, text });
    } else if (language === LANGUAGES[project.handlerCommand] && program.all("tool").some(isProcess)) {
      code.unused.push({ action: "create", path, text });
    }
  }

  for (const handler of handlers) {
    const { tool, path, language, exists } = handler;
    if (language) code.owned.push(...stubFiles(path).map((file) => join(root, file)));
    if (exists) continue;
    if (language && isProcess(tool)) {
      const types = importsTypes(root, handler) ? { path: typesPathOf(language), declarations } : undefined;
      code.reviewed.push(...stubChanges(program, tool, { root, path, types }));
    } else code.remarks.push(`${nameOf(tool.ref)} is bound to ${path}, and there is no such file`);
  }
  return code;
}

/** The file of types in a folder of handlers, if it is there and is this program's. */
export function currentTypes(program: Program, language: Language, folder: string): StubOptions["types"] {
  const [path, declarations] = [posix.join(folder, language.typesName), new Declarations(program)];
  return isFile(path) && isSameCode(readVerbatim(path), language.typesText(declarations))
    ? { path, declarations }
    : undefined;
}

function findHandler(project: Project, program: Program, manifest: Manifest, tool: Tool): Handler | undefined {
  const binding = manifest.value.bindings.get(tool.ref)!;
  // A Python module names no file until its folder exists, so the one that Touba would choose is known by its name.
  const asModule = handlerPath(program, tool, { command: "python", root: DEFAULT_HANDLER_ROOT });
  const isThatModule = binding.handler.args.join() === LANGUAGES.python.launch(asModule).args.join();
  const entry = handlerEntry(manifest, binding)?.path ?? (isThatModule ? resolve(project.root, asModule) : undefined);
  if (entry === undefined) return undefined;
  const path = portablePath(project.root, entry);
  const language = path.startsWith("../") ? undefined : languageOf(path);
  return { tool, path, language, exists: statIfPresent(entry) !== undefined };
}

/**
 * Whether a handler imports the generated types. A new stub does if it is in the handlers' folder, where it may read
 * them.
 */
function importsTypes(root: string, { path, exists }: Handler): boolean {
  if (!exists) return path.startsWith(`${DEFAULT_HANDLER_ROOT}/`);
  return isFile(join(root, path)) && readVerbatim(join(root, path)).includes(TYPES_STEM);
}

/** Compares code while ignoring layout, so that a formatter or a change of line endings does not make a file stale. */
function isSameCode(a: string, b: string): boolean {
  const words = (text: string): string => text.match(/[\w:/.[\]{}<>]/g)?.join("") ?? "";
  return words(a) === words(b);
}

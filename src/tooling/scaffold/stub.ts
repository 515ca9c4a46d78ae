import { join, posix } from "node:path";
import type { Tool } from "../../core/air/model.ts";
import type { Program } from "../../core/air/program.ts";
import { statIfPresent } from "../../platform/files/write_file.ts";
import type { HandlerCommand } from "../../platform/project/project_file.ts";
import { testPathOf } from "../../platform/sandbox/handler_entry.ts";
import type { FileChange } from "./change.ts";
import { Declarations } from "./languages/declarations.ts";
import { deno, node } from "./languages/javascript.ts";
import type { Example, Language, Stub } from "./languages/language.ts";
import { python } from "./languages/python.ts";
import { sampleOf } from "./languages/sample_of.ts";

export const LANGUAGES: Record<HandlerCommand, Language> = { deno, node, python };

/** The language of a handler that Touba could have written. Any other handler is its author's to write. */
export function languageOf(path: string): Language | undefined {
  return Object.values(LANGUAGES).find(({ handlerFile }) => handlerFile.test(path));
}

export interface StubOptions extends Pick<Stub, "path" | "template"> {
  /** The folder that `path` starts from. */
  root: string;
  /** The file of types to import. Without one, the stub declares its own. */
  types?: { path: string; declarations: Declarations };
  example?: Example;
}

/** A handler to finish, and its test unless one is there. The handler goes last, so an interruption loses nothing. */
export function stubChanges(program: Program, tool: Tool, options: StubOptions): FileChange[] {
  const { root, path, types, template, example = sampleCall(program, tool) } = options;
  const language = languageOf(path)!;
  const declarations = types?.declarations ?? new Declarations(program, [tool]);
  const stub: Stub = { tool, path, declarations, typesPath: types?.path, template };
  const files: [path: string, text: string][] = [
    ...packageMarkers(language, path).map((marker): [string, string] => [marker, ""]),
    [testPathOf(path), language.testText(stub, example)],
    [path, language.handlerText(stub)],
  ];
  return files
    .map(([file, text]): FileChange => ({
      action: "create",
      path: posix.isAbsolute(file) ? file : join(root, file),
      text,
    }))
    .filter((change) => !statIfPresent(change.path));
}

/** Every file that `stubChanges` may write for this handler. */
export function stubFiles(path: string): string[] {
  return [...packageMarkers(languageOf(path)!, path), testPathOf(path), path];
}

function packageMarkers({ packageMarker }: Language, path: string): string[] {
  if (packageMarker === undefined || /^[./]/.test(path)) return [];
  const folders = path.split("/").slice(0, -1);
  return folders.map((_, depth) => [...folders.slice(0, depth + 1), packageMarker].join("/"));
}

function sampleCall({ types }: Program, tool: Tool): Example {
  return {
    arguments: Object.fromEntries(types.fields(tool.takes).map(({ name, type }) => [name, sampleOf(type)])),
    secrets: Object.fromEntries(tool.secrets.map((handle) => [handle, "not-a-real-secret"])),
    result: tool.gives === null ? null : sampleOf(types.of(tool.gives)),
  };
}

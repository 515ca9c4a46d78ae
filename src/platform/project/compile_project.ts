import { Program } from "../../core/air/program.ts";
import { serializeAir } from "../../core/air/serialize.ts";
import { asToubaError } from "../../core/errors/as_touba_error.ts";
import type { Diagnostic } from "../../core/errors/diagnostic.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { selectEntry } from "../../core/runtime/entry.ts";
import type { CompiledProject } from "./build.ts";
import { compileFile } from "./compile_file.ts";
import { type Project, STARTER_ENTRY } from "./project_file.ts";

export function compileProject(project: Project): CompiledProject & { warnings: Diagnostic[] } {
  const startedAt = new Date();
  const { air, warnings, files } = compileFile(project.source);
  const entry = entryOf(project, new Program(air));
  return { air, airText: serializeAir(air), entry, sources: [project.file, ...files], warnings, startedAt };
}

function entryOf({ entry, file }: Project, program: Program): string | undefined {
  // If the starter program has been replaced, its stale entry is ignored, unless several strategies make that
  // ambiguous.
  const isReplaced = entry === STARTER_ENTRY && !program.find(entry) && program.all("strategy").length <= 1;
  const named = isReplaced ? undefined : entry;
  try {
    return selectEntry(program, named).ref;
  } catch (thrown) {
    const { code, message, help } = asToubaError(thrown);
    // A project with only tools needs no entry: it is meant to be served, and its caller names the tool.
    if (named === undefined && program.all("tool").length > 0) return undefined;
    const fix = named === undefined ? "add one, or name a tool in entry_ref" : `correct entry_ref: ${help}`;
    throw new ToubaError(code, message, { help: fix, place: { file } });
  }
}

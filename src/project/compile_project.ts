import { Program } from "../air/program.ts";
import { serializeAir } from "../air/serialize.ts";
import type { Diagnostic } from "../errors/diagnostic.ts";
import { selectEntry } from "../runtime/entry.ts";
import type { Compiled } from "./build.ts";
import { compileFile } from "./compile_file.ts";
import type { Project } from "./project_file.ts";

export function compileProject(project: Project): Compiled & { warnings: Diagnostic[] } {
  const { air, warnings, files } = compileFile(project.source);
  const entry = selectEntry(new Program(air), project.entry).ref;
  return { air, airText: serializeAir(air), entry, sources: [project.file, ...files], warnings };
}

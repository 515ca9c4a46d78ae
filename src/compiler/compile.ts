import type { Air } from "../air/model.ts";
import type { Diagnostic } from "../errors/diagnostic.ts";
import { checkProgram } from "./check/check_program.ts";
import { type LoadModule, loadModules } from "./load_modules.ts";
import { Report, type Source } from "./report.ts";

export interface Compiled {
  /** Present unless some diagnostic is an error. */
  air: Air | undefined;
  diagnostics: Diagnostic[];
}

/** Compiles a file, with all that it imports, to one AIR. It reads nothing: `loadModule` supplies the other files. */
export function compile(source: Source, loadModule: LoadModule = () => undefined): Compiled {
  const { result, diagnostics } = Report.collect((report) => checkProgram(loadModules(source, loadModule, report)));
  return { air: result, diagnostics };
}

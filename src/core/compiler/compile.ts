import type { Air } from "../air/model.ts";
import { nameOf, placeOf } from "../air/refs.ts";
import type { Diagnostic } from "../errors/diagnostic.ts";
import { checkProgram } from "./check/check_program.ts";
import type { Compilation } from "./check/namespace.ts";
import { type LoadModule, loadModules } from "./load_modules.ts";
import { Report, type SourceText } from "./report.ts";
import type { SymbolIndex } from "./symbol_index.ts";
import { unapprovedCalls } from "./unapproved_calls.ts";

export interface Compiled {
  /** Present unless some diagnostic is an error. */
  air: Air | undefined;
  diagnostics: Diagnostic[];
}

/** Compiles a file, with all that it imports, to one AIR. It reads nothing: `loadModule` supplies the other files. */
export function compile(source: SourceText, loadModule: LoadModule = () => undefined, index?: SymbolIndex): Compiled {
  const { result, diagnostics } = Report.collect((report) => {
    const modules = loadModules(source, loadModule, report);
    const air = checkProgram(modules);
    if (!report.hasErrors) warnOfUnapprovedCalls(air, modules[0]!.compilation);
    return air;
  }, index);
  return { air: result, diagnostics };
}

function warnOfUnapprovedCalls(air: Air, { report, entities }: Compilation): void {
  for (const { tool, caller, node } of unapprovedCalls(air)) {
    const { source } = entities.get(caller.ref)!.syntax.name;
    const { line = 1, column = 1 } = placeOf(node);
    const length = source.lines[line - 1]!.slice(column - 1).match(/^[\w ]*\w/)![0].length;
    const name = nameOf(tool.ref);
    const message = `${name} requires human_approval, and ${nameOf(caller.ref)} can reach it with no approval`;
    const help = `put human.approve before the call, or in ${name} itself so that every call waits`;
    report.warn({ source, line, column, length }, "UnapprovedToolCall", message, help);
  }
}

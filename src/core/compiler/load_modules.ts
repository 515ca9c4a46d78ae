import { fileOfModule } from "../air/refs.ts";
import { ToubaError } from "../errors/touba_error.ts";
import { type Compilation, Namespace } from "./check/namespace.ts";
import type { Report, SourceText } from "./report.ts";
import type { Name } from "./symbol_index.ts";
import { outline } from "./syntax/outline.ts";
import { parseModule } from "./syntax/parse_module.ts";

/**
 * Returns the source of `module`, or `undefined` if there is none. `entry` is the name of the module being compiled,
 * which determines the root folder. A ToubaError that it throws is reported at the import.
 */
export type LoadModule = (module: string, entry: string) => SourceText | undefined;

const MAX_CYCLE_SHOWN_LENGTH = 8;

/** Parses a file and all that it imports, each once: the file first, then its imports in the order they are met. */
export function loadModules(entry: SourceText, loadModule: LoadModule, report: Report): Namespace[] {
  const compilation: Compilation = { report, modules: new Map(), entities: new Map() };
  // The walk keeps its own stack, since a long chain of imports could overflow the call stack.
  const trail: { name: string; pending: Name[] }[] = [];
  const placeInTrail = new Map<string, number>();

  const enter = (source: SourceText, expected?: Name): void => {
    const syntax = parseModule(outline(source, report), report);
    const name = expected?.text ?? syntax.name?.text ?? "";
    if (syntax.name && syntax.name.text !== name) {
      const message = `this file is imported as ${name}, and calls itself ${syntax.name.text}`;
      report.error(syntax.name, "ImportModuleNameMismatch", message, `write module ${name}, or move the file`);
    }
    compilation.modules.set(name, new Namespace(name, syntax, compilation));
    placeInTrail.set(name, trail.length);
    trail.push({ name, pending: syntax.imports.map(({ from }) => from).reverse() });
  };

  for (enter(entry); trail.length > 0;) {
    const wanted = trail.at(-1)!.pending.pop();
    if (!wanted) placeInTrail.delete(trail.pop()!.name);
    else if (placeInTrail.has(wanted.text)) {
      const names = trail.slice(placeInTrail.get(wanted.text)).map(({ name }) => name);
      if (names.length > MAX_CYCLE_SHOWN_LENGTH) {
        names.splice(MAX_CYCLE_SHOWN_LENGTH - 1, names.length - MAX_CYCLE_SHOWN_LENGTH, "…");
      }
      const message = `modules import each other: ${[...names, wanted.text].join(" → ")}`;
      report.error(wanted, "ImportCycleDetected", message, "move what they share to a module that imports neither");
    } else if (!compilation.modules.has(wanted.text)) {
      const source = load(wanted, trail[0]!.name, loadModule, report);
      if (source) enter(source, wanted);
    }
  }
  return [...compilation.modules.values()];
}

function load(name: Name, entry: string, loadModule: LoadModule, report: Report): SourceText | undefined {
  try {
    const source = loadModule(name.text, entry);
    if (source) return source;
    const help = `put it in ${fileOfModule(name.text)}, under the folder where this file's module path starts`;
    report.error(name, "ImportModuleNotFound", `there is no module ${name.text}`, help);
  } catch (thrown) {
    if (!(thrown instanceof ToubaError)) throw thrown;
    report.error(name, thrown.code, thrown.message, thrown.help);
  }
  return undefined;
}

import {
  type Diagnostic as LspDiagnostic,
  DiagnosticSeverity,
  type PublishDiagnosticsParams,
} from "vscode-languageserver/node";
import type { Diagnostic } from "../../core/errors/diagnostic.ts";
import { rangeOf } from "./symbols.ts";
import type { Analysis, Workspace } from "./workspace.ts";

/** Keeps an editor's diagnostics current. Each open file is compiled as `touba check` would, with what it imports. */
export class Diagnostics {
  readonly #analyses = new Map<string, Analysis>();
  readonly #changed = new Set<string>();

  constructor(
    private readonly workspace: Workspace,
    private readonly publish: (params: PublishDiagnosticsParams) => void,
  ) {}

  /** Notes that a file was opened, edited or closed. Edits that arrive together are checked once. */
  changed(file: string): void {
    if (this.#changed.size === 0) setTimeout(() => this.#update());
    this.#changed.add(file);
  }

  #update(): void {
    const { buffers } = this.workspace;
    const changed = [...this.#changed];
    this.#changed.clear();
    const importers = [...this.#analyses].filter(([, { files }]) => changed.some((file) => files.has(file)));
    const shown = new Set<string>();
    for (const file of new Set([...changed, ...importers.map(([file]) => file)])) {
      const earlier = this.#analyses.get(file);
      if (buffers.has(file)) this.#analyses.set(file, this.workspace.analyse(file));
      else this.#analyses.delete(file);
      const faults = [...earlier?.diagnostics ?? [], ...this.#analyses.get(file)?.diagnostics ?? []];
      for (const each of [file, ...faults.map(({ place }) => place!.file)]) shown.add(each);
    }
    for (const file of shown) this.publish({ uri: this.workspace.uriOf(file), diagnostics: this.#of(file).map(toLsp) });
  }

  /** A file that is not open shows the faults that were found when an open file imported it. */
  #of(file: string): Diagnostic[] {
    const analysis = this.#analyses.get(file) ?? this.#analyses.values().find(({ files }) => files.has(file));
    return analysis?.diagnostics.filter(({ place }) => place!.file === file) ?? [];
  }
}

function toLsp({ severity, code, message, help, place, excerpt }: Diagnostic): LspDiagnostic {
  return {
    range: rangeOf({ line: place!.line!, column: place!.column!, length: excerpt!.length }),
    severity: severity === "error" ? DiagnosticSeverity.Error : DiagnosticSeverity.Warning,
    source: "touba",
    code,
    message: `${message}\nhelp: ${help}`,
  };
}

import { resolve } from "node:path";
import { counted } from "../../../core/counted.ts";
import type { Diagnostic } from "../../../core/errors/diagnostic.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { diagnoseFile } from "../../../platform/project/compile_file.ts";
import { findSources } from "../../../platform/project/find_sources.ts";
import { defineCommand } from "../command.ts";
import { note, print, report } from "../terminal.ts";

/** A generated file can be one line of megabytes, with a thousand faults on it. */
const MAX_SOURCE_LINE_LENGTH = 1000;

export default defineCommand({
  operands: ["[PATH...]"],
  flags: { output: { choices: ["text", "json"], help: "text on stderr (default), or one JSON object on stdout" } },
  example: "touba check src --output json",
  run([paths], { output }) {
    let files: string[] = [];
    const diagnostics = caught(() => {
      files = findSources(paths);
      return withoutRepeats(files.flatMap((file) => caught(() => diagnoseFile(file).diagnostics, file)));
    });
    const errors = diagnostics.filter(({ severity }) => severity === "error").length;
    if (output === "json") {
      const result = {
        schema_version: "touba-check-v1",
        ok: errors === 0,
        files,
        diagnostics: diagnostics.map(toJson),
      };
      print(JSON.stringify(result));
    } else {
      report(diagnostics);
      const counts = `${counted(errors, "error")}, ${counted(diagnostics.length - errors, "warning")}`;
      note(`${diagnostics.length > 0 ? "\n" : ""}checked ${counted(files.length, "file")}: ${counts}`);
    }
    return errors === 0 ? 0 : 1;
  },
});

/** A file that cannot be read counts as one more fault, and the other files are still checked. */
function caught(diagnose: () => Diagnostic[], file?: string): Diagnostic[] {
  try {
    return diagnose();
  } catch (thrown) {
    if (thrown instanceof ToubaError) return thrown.at(file === undefined ? undefined : { file }).diagnostics;
    throw thrown;
  }
}

/** A module's faults are found once for itself, and once for each file that imports it. */
function withoutRepeats(diagnostics: Diagnostic[]): Diagnostic[] {
  const keyOf = ({ place, message }: Diagnostic): string =>
    JSON.stringify([resolve(place?.file ?? ""), place?.line, place?.column, message]);
  return [...new Map(diagnostics.map((each) => [keyOf(each), each])).values()];
}

function toJson({ severity, code, message, help, place, excerpt }: Diagnostic): object {
  return {
    severity,
    code,
    message,
    help,
    file: place?.file ?? null,
    line: place?.line ?? null,
    column: place?.column ?? null,
    length: excerpt?.length ?? null,
    source_line: excerpt?.text.slice(0, MAX_SOURCE_LINE_LENGTH) ?? null,
  };
}

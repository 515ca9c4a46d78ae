import { resolve } from "node:path";
import { serializeAir } from "../../../core/air/serialize.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import { readText } from "../../../platform/files/read_text.ts";
import { createFile, replaceFile } from "../../../platform/files/write_file.ts";
import { write } from "../../../platform/files/write_stream.ts";
import { isFile } from "../../../platform/files/paths.ts";
import { compileFile } from "../../../platform/project/compile_file.ts";
import { defineCommand, usageError } from "../command.ts";
import { note, report } from "../terminal.ts";

export default defineCommand({
  operands: ["FILE"],
  flags: {
    out: { value: "FILE", help: "Where to write the AIR (default: NAME.air.json, beside NAME.tb)" },
    stdout: { help: "Print the AIR, and write no file" },
  },
  example: "touba compile search.tb --out search.air.json",
  run([file], { out, stdout }) {
    if (out !== undefined && stdout) throw usageError("--out and --stdout both say where the AIR goes", "keep one");
    const target = out ?? `${file.replace(/\.tb$/i, "")}.air.json`;
    if (/\.tb$/i.test(target) || resolve(target) === resolve(file)) {
      throw usageError("--out names a source file, which the AIR would replace", "end its name with .air.json");
    }
    const { air, warnings } = compileFile(file);
    report(warnings);
    if (stdout) return write(Deno.stdout, serializeAir(air));
    (holdsSomethingElse(target) ? createFile : replaceFile)(target, serializeAir(air));
    note(`wrote ${printableLine(target)}`);
  },
});

/** A typo in --out must not overwrite a manifest, a profile or any other file that cannot be regenerated. */
function holdsSomethingElse(target: string): boolean {
  return !/\.air\.json$/i.test(target) && isFile(target) && !/^\s*$|"air_version"/.test(readText(target));
}

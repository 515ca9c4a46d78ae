import { loadAir } from "../air/load_air.ts";
import type { Air } from "../air/model.ts";
import { serializeAir } from "../air/serialize.ts";
import { readText } from "../files/read_text.ts";
import { compileFile } from "../project/compile_file.ts";

export interface LoadedProgram {
  air: Air;
  /** What a lock hashes: the AIR file's text, or what `touba compile` would write. */
  text: string;
  /** Every file that was read. */
  files: string[];
}

/** Reads an AIR, or compiles a `.tb` file. */
export function loadProgram(path: string): LoadedProgram {
  if (path.toLowerCase().endsWith(".tb")) {
    const { air, files } = compileFile(path);
    return { air, text: serializeAir(air), files };
  }
  const text = readText(path);
  return { air: loadAir(text, path), text, files: [path] };
}

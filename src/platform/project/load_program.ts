import { loadAir } from "../../core/air/load_air.ts";
import type { Air } from "../../core/air/model.ts";
import { serializeAir } from "../../core/air/serialize.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { readText } from "../files/read_text.ts";
import { statIfPresent } from "../files/write_file.ts";

export interface LoadedProgram {
  air: Air;
  /** What a lock hashes: the AIR file's text, or what `touba compile` would write. */
  text: string;
  /** Every file that was read. */
  files: string[];
}

/** Reads an AIR, or compiles a `.tb` file. The compiler is loaded only for the latter. */
export async function loadProgram(path: string): Promise<LoadedProgram> {
  if (path.toLowerCase().endsWith(".tb")) {
    const { air, files } = (await import("./compile_file.ts")).compileFile(path);
    return { air, text: serializeAir(air), files };
  }
  if (statIfPresent(path)?.isDirectory) {
    throw new ToubaError("FileUnreadable", `${path} is a folder, and a program is an AIR or a .tb file`, {
      help: "for a project, name its folder with --project",
    });
  }
  const text = readText(path);
  return { air: loadAir(text, path), text, files: [path] };
}

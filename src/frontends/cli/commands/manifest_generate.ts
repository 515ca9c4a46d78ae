import { dirname } from "node:path";
import { Program } from "../../../core/air/program.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import { portablePath } from "../../../platform/files/relative_paths.ts";
import { createFile, prettyJson } from "../../../platform/files/write_file.ts";
import { loadProgram } from "../../../platform/project/load_program.ts";
import { HANDLER_COMMANDS } from "../../../platform/project/project_file.ts";
import { DEFAULT_HANDLER_ROOT, generateManifest } from "../../../tooling/scaffold/generate_manifest.ts";
import { defineCommand } from "../command.ts";
import { note, print } from "../terminal.ts";

export default defineCommand({
  operands: ["PROGRAM"],
  flags: {
    "out": { value: "FILE", help: "Where to write it; the file must be new (default: standard output)" },
    "handler-root": { value: "FOLDER", help: "Where the handlers are (default: handlers, beside the manifest)" },
    "handler-command": { choices: HANDLER_COMMANDS, help: "What runs the handlers (default: deno)" },
  },
  example: "touba manifest generate search.air.json --out touba.manifest.json",
  async run([path], { out, "handler-root": folder, "handler-command": command = "deno" }): Promise<void> {
    const root = folder === undefined ? DEFAULT_HANDLER_ROOT : portablePath(dirname(out ?? "."), folder);
    const program = new Program((await loadProgram(path)).air);
    const text = prettyJson(generateManifest(program, { command, root }));
    if (out === undefined) return print(text.trimEnd());
    createFile(out, text);
    note(`Wrote ${printableLine(out)}. It grants each tool all that it requires: review it before you run.`);
  },
});

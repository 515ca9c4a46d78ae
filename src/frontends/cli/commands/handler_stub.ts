import { posix, sep } from "node:path";
import { Program } from "../../../core/air/program.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import { fileError } from "../../../platform/files/file_error.ts";
import { statIfPresent } from "../../../platform/files/write_file.ts";
import { loadProgram } from "../../../platform/project/load_program.ts";
import { applyChanges } from "../../../tooling/scaffold/change.ts";
import { DEFAULT_HANDLER_ROOT, handlerPath } from "../../../tooling/scaffold/generate_manifest.ts";
import { HANDLER_COMMANDS } from "../../../platform/project/project_file.ts";
import { currentTypes } from "../../../tooling/scaffold/prepare_code.ts";
import { selectTool } from "../../../tooling/scaffold/select_tool.ts";
import { LANGUAGES, stubChanges } from "../../../tooling/scaffold/stub.ts";
import { defineCommand } from "../command.ts";
import { note } from "../terminal.ts";

export default defineCommand({
  operands: ["PROGRAM"],
  flags: {
    "tool-ref": { value: "REF", help: "The tool's ref or name (default: the program's only tool)" },
    "handler-root": { value: "FOLDER", help: "Where the handlers are (default: handlers)" },
    "handler-command": { choices: HANDLER_COMMANDS, help: "What runs the handler (default: deno)" },
  },
  example: "touba handler stub search.air.json --tool-ref tool:examples.search/SearchDatasets --handler-root handlers",
  async run(
    [file],
    { "tool-ref": wanted, "handler-root": root = DEFAULT_HANDLER_ROOT, "handler-command": command = "deno" },
  ): Promise<void> {
    const program = new Program((await loadProgram(file)).air);
    const tool = selectTool(program, wanted);
    const folder = root.replaceAll(sep, "/");
    const path = posix.normalize(handlerPath(program, tool, { command, root: folder }));
    if (statIfPresent(path)) throw fileError(new Deno.errors.AlreadyExists(), "write", path);
    const changes = stubChanges(program, tool, {
      root: ".",
      path,
      types: currentTypes(program, LANGUAGES[command], folder),
    });
    applyChanges(changes);
    for (const change of changes.toReversed()) note(`Wrote ${printableLine(change.path)}`);
    const install = { deno: "", node: "touba sdk install, then ", python: "touba sdk install python, then " }[command];
    note(`Next: write the tool's work in run, and try it with ${install}touba handler test`);
  },
});

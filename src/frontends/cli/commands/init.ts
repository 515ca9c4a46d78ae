import { printableLine } from "../../../core/errors/printable.ts";
import { HANDLER_COMMANDS, readProject } from "../../../platform/project/project_file.ts";
import { applyChanges, describeChange, type FileChange } from "../../../tooling/scaffold/change.ts";
import { refreshEditorFiles } from "../../../tooling/scaffold/editor_files.ts";
import { installPythonSdk, installSdk, PYTHON_SDK_FOLDER } from "../../../tooling/scaffold/install_sdk.ts";
import { prepare } from "../../../tooling/scaffold/prepare.ts";
import { starter } from "../../../tooling/scaffold/starter.ts";
import { defineCommand, usageError } from "../command.ts";
import { fileSchemas } from "../file_schemas.ts";
import { print } from "../terminal.ts";

export default defineCommand({
  operands: ["[FOLDER]"],
  flags: {
    "language": {
      choices: HANDLER_COMMANDS,
      help: "The handlers' language; the project is prepared, and ready to run",
    },
    "handler-command": { choices: HANDLER_COMMANDS, help: "The same, leaving the first manifest to touba prepare" },
  },
  example: "touba init\ntouba init my-project --language python",
  async run([root = "."], { language, "handler-command": command = language ?? "deno" }): Promise<void> {
    if (language !== undefined && language !== command) {
      throw usageError("--language and --handler-command disagree", "keep one of them");
    }
    const { changes, isNewProject, hasNewProgram } = starter(root, command);
    apply(changes);
    if (!isNewProject) return print("This is a project already; it was kept.");
    if (command === "node") {
      installSdk(root);
      print("installed @touba/sdk, from vendor/touba-sdk");
    }
    if (command === "python") {
      installPythonSdk(root);
      print(`installed the Python SDK, in ${PYTHON_SDK_FOLDER}`);
    }
    const project = readProject(root);
    await refreshEditorFiles(project, fileSchemas());
    // A first manifest grants all that its program requires, so one is written automatically only for the starter
    // program.
    const prepares = language !== undefined && hasNewProgram;
    if (prepares) apply((await prepare(project, { grant: false })).reviewed);
    print(`\nNext${root === "." ? "" : `, in ${printableLine(root)}`}:`);
    if (!prepares) print("  touba prepare --mode write");
    print("  touba run --project .");
    if (hasNewProgram) print("  touba test");
  },
});

function apply(changes: FileChange[]): void {
  applyChanges(changes);
  for (const line of changes.flatMap((change) => describeChange(change, true))) print(printableLine(line));
}

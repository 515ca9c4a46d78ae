import { join } from "node:path";
import { Program } from "../../core/air/program.ts";
import { compile } from "../../core/compiler/compile.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { selectEntry } from "../../core/runtime/entry.ts";
import { prettyJson, statIfPresent } from "../../platform/files/write_file.ts";
import { compileFile } from "../../platform/project/compile_file.ts";
import {
  DEFAULT_LOCK_FILE,
  type HandlerCommand,
  PROJECT_FILE,
  PROJECT_VERSION,
  STARTER_ENTRY,
} from "../../platform/project/project_file.ts";
import { DEFAULT_STORE_PATH, EMPTY_STORE } from "../../platform/secrets/store.ts";
import type { FileChange } from "./change.ts";
import { editorSettings, schemaReference } from "./editor_files.ts";
import { DEFAULT_HANDLER_ROOT, handlerPath } from "./generate_manifest.ts";
import { attributeChanges, ignoreChanges } from "./git_files.ts";
import { Declarations } from "./languages/declarations.ts";
import { typesPathOf } from "./prepare_code.ts";
import { LANGUAGES, stubChanges } from "./stub.ts";

const SOURCE_PATH = "src/main.tb";
const IGNORED = [".touba/", ".env", "node_modules/"];

const SOURCE = `module main

# A tool is real code. Its handler is in handlers/main/, and touba.manifest.json says what it may do.
tool Greet
    description "Greets someone by name"
    takes name as Text
    gives Text

# A run starts here, and can call only what is listed under uses.
strategy Main
    gives Text
    uses Greet
    do
        Greet
            with name as "world"
            into greeting
        show
            with message as greeting
        give greeting
`;

const WORKFLOW_TEST = `import { assert, startWorkflow, test } from "@touba/sdk/testing";

test("Main greets the world", async () => {
  // A fake stands in for the handler. The program, the manifest and every check on the call are the real ones.
  const run = await startWorkflow({
    tools: { Greet: ({ request }) => \`Hi, \${request}\` },
  });
  assert.equal(run.result, "Hi, world");
  assert.deepEqual(run.calls, [{ tool: "Greet", arguments: { name: "world" } }]);
});
`;

export interface Starter {
  changes: FileChange[];
  isNewProject: boolean;
  hasNewProgram: boolean;
}

/** What `init` adds to a folder. A file that is there is kept, and an existing project gets no starter program. */
export function starter(root: string, command: HandlerCommand): Starter {
  const isNew = (path: string): boolean => !statIfPresent(join(root, path));
  const create = (path: string, text: string, mode?: number): FileChange[] =>
    isNew(path) ? [{ action: "create", path: join(root, path), text, mode }] : [];
  const isNewProject = isNew(PROJECT_FILE);
  const hasNewProgram = isNewProject && isNew(SOURCE_PATH);

  const ignored = isNewProject && command === "python" ? [...IGNORED, "__pycache__/"] : IGNORED;
  const changes = [
    ...ignoreChanges(join(root, ".gitignore"), ignored),
    ...create(DEFAULT_STORE_PATH, EMPTY_STORE, 0o600),
    ...create(".env", "", 0o600),
  ];
  if (hasNewProgram) {
    const language = LANGUAGES[command];
    const program = new Program(compile({ file: SOURCE_PATH, text: SOURCE }, () => undefined).air!);
    const [greet] = program.all("tool");
    const types = { path: typesPathOf(language), declarations: new Declarations(program) };
    const path = handlerPath(program, greet!, { command, root: DEFAULT_HANDLER_ROOT });
    const example = { arguments: { name: "reader" }, secrets: {}, result: "Hello, reader!" };
    changes.push(
      ...create(types.path, language.typesText(types.declarations)),
      ...stubChanges(program, greet!, { root, path, types, example, template: "Hello, {request}!" }),
      ...create("tests/main.workflow.test.ts", WORKFLOW_TEST),
      ...create(SOURCE_PATH, SOURCE),
    );
  }
  if (isNewProject) {
    // A deno.json would hide the deno.jsonc beside it.
    const settings = Object.entries(editorSettings(command)).filter(([name]) => isNew(`${name}c`));
    const entry = hasNewProgram ? STARTER_ENTRY : naturalEntry(join(root, SOURCE_PATH));
    changes.push(
      ...attributeChanges(join(root, ".gitattributes")),
      ...settings.flatMap(([name, text]) => create(name, text)),
      ...create(PROJECT_FILE, projectText(command, entry)),
    );
  }
  return { changes, isNewProject, hasNewProgram };
}

/** A source that does not compile yet has no entry, which is no reason to refuse `init`. */
function naturalEntry(source: string): string | undefined {
  try {
    return selectEntry(new Program(compileFile(source).air)).ref;
  } catch (thrown) {
    if (thrown instanceof ToubaError) return undefined;
    throw thrown;
  }
}

function projectText(command: HandlerCommand, entry: string | undefined): string {
  return prettyJson({
    $schema: schemaReference("project"),
    project_version: PROJECT_VERSION,
    entry: SOURCE_PATH,
    entry_ref: entry,
    handler_command: command,
    default_profile: "dev",
    run_profiles: {
      dev: { secrets_profile: "touba.secrets.dev.json" },
      prod: {
        secrets_profile: "touba.secrets.prod.json",
        require_supply_chain_lock: true,
        supply_chain_lock: DEFAULT_LOCK_FILE,
      },
    },
  });
}

import { dirname, join, relative, resolve } from "node:path";
import { COMMAND_VARIABLE, type DriverCommand } from "../../../sdk/workflows/protocol.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { fileError } from "../../platform/files/file_error.ts";
import { findProgram } from "../../platform/files/find_program.ts";
import { isFile, lineage } from "../../platform/files/paths.ts";
import { readText } from "../../platform/files/read_text.ts";
import { writeStderr } from "../../platform/files/write_stderr.ts";
import { PROJECT_FILE } from "../../platform/project/project_file.ts";
import { privateCacheFolder } from "../../platform/sandbox/cache_folder.ts";
import { handlerFlags, OWN_DENO, ownCommand } from "../../platform/sandbox/own_files.ts";
import { TemporaryFolder } from "../../platform/sandbox/temporary_folder.ts";
import { PYTHON } from "../scaffold/languages/python.ts";

const HANDLER_TEST = /(\.handler\.test\.[cm]?[jt]s|_handler_test\.py)$/;
const ANY_TEST = /([._]test\.[cm]?[jt]s|_test\.py|(^|[\\/])test_\w+\.py)$/;
const USES_THE_SDK = /@touba\/sdk\/testing|touba_sdk\.testing/;
const NOT_THE_PROJECT = /^(\.|(node_modules|vendor|venv|__pycache__)$)/;

/** The files named, and the tests below the folders named. Finding none is an error, not a pass. */
export function findTests(paths: string[], { workflows }: { workflows: boolean }): string[] {
  const isTest = (file: string): boolean => HANDLER_TEST.test(file) || (workflows && isWorkflowTest(file));
  const files = paths.flatMap((path) => {
    try {
      return Deno.statSync(path).isDirectory ? filesBelow(path).filter(isTest).sort() : [path];
    } catch (thrown) {
      throw fileError(thrown, "read", path);
    }
  });
  if (files.length > 0) return [...new Set(files)];
  const help = "a test is named like search.handler.test.ts, and touba handler stub writes one";
  throw new ToubaError("FileNotFound", `there is no ${workflows ? "" : "handler "}test in ${paths.join(", ")}`, {
    help: workflows ? `${help}; that of a workflow is named like main.workflow.test.ts` : help,
  });
}

/** A project may hold another runner's tests too, so only those that use Touba's naming or SDK are taken. */
function isWorkflowTest(file: string): boolean {
  return ANY_TEST.test(file) && (file.includes(".workflow.test.") || USES_THE_SDK.test(readText(file)));
}

function filesBelow(folder: string): string[] {
  return [...Deno.readDirSync(folder)].flatMap(({ name, isDirectory }) => {
    if (!isDirectory) return [join(folder, name)];
    return NOT_THE_PROJECT.test(name) ? [] : filesBelow(join(folder, name));
  });
}

interface Runner extends Deno.CommandOptions {
  command: string;
  /** Where it lists the tests that it ran, as JUnit XML. */
  report?: string;
}

/** Runs one file in a process of its own, with no sandbox and on this terminal, and says whether it passed. */
export async function runTestFile(file: string): Promise<boolean> {
  const scratch = new TemporaryFolder("touba-test-");
  try {
    const { report, ...runner } = runnerOf(file, join(scratch.path, "report.xml"));
    if (!await succeeds(file, runner)) return false;
    // Deno passes a file that has no test.
    if (report === undefined || (isFile(report) && readText(report).includes("<testcase"))) return true;
    writeStderr("the file ran no test\n");
    return false;
  } finally {
    scratch.close();
  }
}

async function succeeds(file: string, { command, env, ...options }: Runner): Promise<boolean> {
  const driver: DriverCommand = { argv: ownCommand(), denoDir: Deno.env.get("DENO_DIR") };
  const child = new Deno.Command(command, {
    cwd: HANDLER_TEST.test(file) ? undefined : projectAround(file),
    ...options,
    env: { ...env, [COMMAND_VARIABLE]: JSON.stringify(driver) },
    stdin: "null",
  });
  return (await child.spawn().status).success;
}

function runnerOf(file: string, report: string): Runner {
  if (file.endsWith(".py")) return underPython(file);
  const text = readText(file);
  // The SDK's own `test` works on either runtime, so for such a file the extension decides.
  const isForNode = /["']node:test["']/.test(text) || (/[._]test\.[cm]js$/.test(file) && !text.includes("Deno."));
  return isForNode ? underNode(file) : underDeno(file, report);
}

function underDeno(file: string, report: string): Runner {
  const args = ["test", ...handlerFlags(), "--no-check", `--junit-path=${report}`, resolve(file)];
  return { command: OWN_DENO, args, env: { DENO_DIR: privateCacheFolder(), DENO_NO_UPDATE_CHECK: "1" }, report };
}

function underNode(file: string): Runner {
  const command = required("node", file, "install Node 20 or later, or write the test with Deno.test");
  return { command, args: ["--test", "--test-reporter=spec", resolve(file)] };
}

/** Before 3.12, unittest passes a file that has no test. */
const UNITTEST = `
import sys, unittest
try:
    result = unittest.main(module=None, exit=False, verbosity=2).result
except SystemExit:
    sys.exit("the test exited while it loaded")
sys.exit(not (result.testsRun and result.wasSuccessful()))`;

function underPython(file: string): Runner {
  const cwd = projectAround(file) ?? ".";
  const inEnvironment = resolve(cwd, Deno.build.os === "windows" ? ".venv/Scripts/python.exe" : ".venv/bin/python");
  const command = isFile(inEnvironment) ? inEnvironment : required(PYTHON, file, "install Python 3.9 or later");
  return { command, cwd, args: ["-c", UNITTEST, relative(cwd, file)] };
}

function required(name: string, file: string, help: string): string {
  const command = findProgram(name);
  if (command) return command;
  throw new ToubaError("ToolHandlerProcessError", `${file} needs ${name}, which is not on PATH`, { help });
}

function projectAround(file: string): string | undefined {
  return lineage(dirname(resolve(file))).find((folder) => isFile(join(folder, PROJECT_FILE)));
}

/** What a server that runs from a checkout or from the user's own Python needs, besides the file that it names. */

import { readdirSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { CLIENT_FOLDER, PRIVATE_HOME } from "../../../core/authority/manifest/placeholders.ts";
import { findProgram } from "../../../platform/files/find_program.ts";
import { homeFolder } from "../../../platform/files/home_folder.ts";
import { exists, isFile, isWithin, lineage } from "../../../platform/files/paths.ts";
import { packageCommandOf } from "../../../platform/packages/package_command.ts";
import { PYTHON } from "../../../platform/sandbox/handler_entry.ts";
import { basePythonOf, installationOf, openingOf } from "../../../platform/sandbox/runtime_paths.ts";
import type { Handler } from "./translate_entry.ts";

export interface LocalCode {
  /** Where its relative paths start. A server that runs in whichever project is open has no such folder. */
  folder: string | undefined;
  script: string | undefined;
  /** The package that it runs from, if it needs all of that. */
  root: string | undefined;
  /** The interpreter and the libraries that it needs from elsewhere. */
  libraries: string[];
  variables: Record<string, string>;
  /** The `.env` that it loads by itself, which a sandbox hides. */
  dotenv: string | undefined;
}

const SCRIPT = /\.([cm]?[jt]s|py|rb|sh)$/;
const PACKAGE_FILES = ["package.json", "pyproject.toml", "deno.json", "requirements.txt", "Gemfile"];
const MAX_SOURCE_BYTES = 256 * 1024;

export function localCodeOf({ command = "", args = [], cwd = "." }: Handler): LocalCode {
  const isUvRun = basename(command) === "uv" && args.includes("run");
  const moved = (from: string | undefined, path: string | undefined): string | undefined =>
    path === undefined ? from : from !== undefined || isAbsolute(path) ? resolve(from ?? "", path) : undefined;
  const folder = moved(
    cwd === CLIENT_FOLDER ? undefined : resolve(cwd),
    isUvRun ? valueOf(args, "--directory") : undefined,
  );
  const launched = packageCommandOf(command, args);
  // A package's arguments are its input, unless the package is an interpreter.
  const words = launched && !/^(tsx|ts-node)$/.test(launched.name) ? [] : args;
  const script = words.filter((word, index) => SCRIPT.test(word) && !/config/.test(words[index - 1] ?? ""))
    .flatMap((word) => moved(folder, word) ?? []).find(isFile);

  const uvStart = valueOf(args, "--project") === undefined ? folder : moved(folder, valueOf(args, "--project"));
  const uvRoot = isUvRun && uvStart ? packageAround(uvStart, ["pyproject.toml"]) : undefined;
  const around = script && packageAround(dirname(script), PACKAGE_FILES);
  // A script of the project itself gets only its own folder, as any handler does.
  const root = uvRoot ?? (around && !isWithin(around, Deno.cwd()) ? around : undefined);
  const sources = [...script ? [script] : [], ...root ? PACKAGE_FILES.map((name) => join(root, name)) : []];
  const loadsDotenv = sources.some((file) => /dotenv|pydantic.settings/.test(openingOf(file, MAX_SOURCE_BYTES)));
  const places = [...script ? [dirname(script)] : [], ...root ? [root] : [], ...folder ? [folder] : []];
  return {
    folder,
    script,
    root,
    ...isUvRun ? uvNeeds(uvRoot ?? around) : userSiteNeeds(command),
    dotenv: loadsDotenv ? places.map((each) => join(each, ".env")).find(isFile) : undefined,
  };
}

function valueOf(args: string[], flag: string): string | undefined {
  const joined = args.find((each) => each.startsWith(`${flag}=`))?.slice(flag.length + 1);
  return joined ?? (args.includes(flag) ? args[args.indexOf(flag) + 1] : undefined);
}

/** The home folder is skipped, since a stray `package.json` there does not make it a package. */
function packageAround(folder: string, marks: string[]): string | undefined {
  return lineage(folder).find((each) =>
    !isWithin(each, homeFolder()) && marks.some((name) => exists(join(each, name)))
  );
}

/** uv must see its environment's Python, or it deletes the environment and makes one that works only in the sandbox. */
function uvNeeds(root: string | undefined): Pick<LocalCode, "libraries" | "variables"> {
  const python = root && basePythonOf(join(root, ".venv"));
  if (!python) return { libraries: [], variables: { UV_PROJECT_ENVIRONMENT: `${PRIVATE_HOME}/venv` } };
  return { libraries: installationOf(python).filter(exists), variables: { UV_NO_SYNC: "1" } };
}

/** `pip install --user` puts packages in the user's home folder, which is not the server's home in the sandbox. */
function userSiteNeeds(command: string): Pick<LocalCode, "libraries" | "variables"> {
  const base = join(homeFolder(), ".local");
  const program = command.includes("/") ? resolve(command) : findProgram(command) ?? "";
  const interpreter = PYTHON.test(program) ? program : /^#! *(\S+)/.exec(openingOf(program))?.[1] ?? "";
  const looksThere = PYTHON.test(interpreter) && !exists(join(interpreter, "../../pyvenv.cfg"));
  const libraries = (looksThere && exists(join(base, "lib")) ? readdirSync(join(base, "lib")) : [])
    .filter((name) => name.startsWith("python")).map((name) => join(base, "lib", name));
  return { libraries, variables: libraries.length > 0 ? { PYTHONUSERBASE: base } : {} };
}

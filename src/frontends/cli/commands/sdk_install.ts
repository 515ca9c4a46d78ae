import { nearest } from "../../../core/errors/nearest.ts";
import { statIfPresent } from "../../../platform/files/write_file.ts";
import {
  installPythonSdk,
  installSdk,
  PYTHON_SDK_FOLDER,
  SDK_PACKAGE_FOLDER,
} from "../../../tooling/scaffold/install_sdk.ts";
import { defineCommand, usageError } from "../command.ts";
import { print } from "../terminal.ts";

const LANGUAGES = ["javascript", "python"];
const JAVASCRIPT_ALIASES = ["node", "deno", "typescript"];

export default defineCommand({
  operands: ["[LANGUAGE]", "[FOLDER]"],
  flags: {},
  example: "touba sdk install javascript\ntouba sdk install python my-project",
  run([first = "javascript", second]): void {
    const [language, folder] = readOperands(first, second);
    if (language === "python") {
      installPythonSdk(folder);
      print(`installed the Python SDK in ${PYTHON_SDK_FOLDER}; commit that folder`);
    } else {
      installSdk(folder);
      print(`installed @touba/sdk in ${SDK_PACKAGE_FOLDER}; commit that folder and package.json`);
    }
  },
});

/** A single operand may be a folder. A word that looks like a language is never taken for the name of a new folder. */
function readOperands(first: string, second: string | undefined): [language: string, folder: string] {
  if (LANGUAGES.includes(first)) return [first, second ?? "."];
  if (second === undefined && statIfPresent(first)) return ["javascript", first];
  if (JAVASCRIPT_ALIASES.includes(first)) return ["javascript", second ?? "."];
  const word = first.toLowerCase();
  const isLanguage = /^(py|js|ts|nodejs|go|rust|ruby|java|php)$/.test(word) ||
    (/^\w+$/.test(word) && nearest(word, LANGUAGES) !== undefined);
  if (second === undefined && !isLanguage) return ["javascript", first];
  throw usageError("there is an SDK for javascript and one for python", "name one; for a new folder, write ./NAME");
}

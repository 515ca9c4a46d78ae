import { stripTypeScriptTypes } from "node:module";
import { dirname, join, relative } from "node:path";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { fileError } from "../../platform/files/file_error.ts";
import { makeFolder } from "../../platform/files/make_folder.ts";
import { readTextIfPresent } from "../../platform/files/read_text.ts";
import { prettyJson, replaceFile } from "../../platform/files/write_file.ts";
import { isObject } from "../../core/json/is_object.ts";
import { parseJsonc } from "../../core/json/jsonc.ts";
import { VERSION } from "../../core/version.ts";
import { SDK_EXPORTS, SDK_FOLDER } from "../../platform/sandbox/own_files.ts";
import { sdkFiles } from "../../platform/sandbox/sdk_files.ts";

const NAME = "@touba/sdk";
export const SDK_PACKAGE_FOLDER = "vendor/touba-sdk";

export const PYTHON_SDK_FOLDER = "touba_sdk";

/** Copies the Python SDK into a project, where a handler that runs as a module finds it with no environment. */
export function installPythonSdk(projectRoot: string): void {
  const source = join(SDK_FOLDER, "python", PYTHON_SDK_FOLDER);
  for (const { name } of Deno.readDirSync(source)) {
    if (!/\.(py|typed)$/.test(name)) continue;
    replaceFile(join(projectRoot, PYTHON_SDK_FOLDER, name), Deno.readTextFileSync(join(source, name)));
  }
}

/** Gives Node and editors the SDK, with no network: a package in `vendor/`, listed in package.json and linked. */
export function installSdk(projectRoot: string): void {
  const packageFile = join(projectRoot, "package.json");
  const before = readTextIfPresent(packageFile);
  const after = withDependency(before ?? prettyJson({ private: true }), packageFile);
  const folder = join(projectRoot, SDK_PACKAGE_FOLDER);
  for (const [name, text] of Object.entries(sdkPackage())) replaceFile(join(folder, name), text);
  if (after !== before) replaceFile(packageFile, after);
  link(folder, join(projectRoot, "node_modules", NAME));
}

/** The files of the SDK as an npm package, by name. */
export function sdkPackage(): Record<string, string> {
  const files: Record<string, string> = {};
  for (const { name, text } of sdkFiles()) {
    const source = text.replace(/(from "\.[^"]*)\.ts"/g, '$1.js"');
    files[asJavaScript(name)] = stripTypeScriptTypes(source).replace(/ +$/gm, "");
  }
  for (const [name, text] of Object.entries(sdkTypes())) files[`types/${name}`] = text;
  const exports = Object.entries(SDK_EXPORTS).map(([name, file]) => [name, {
    types: `./types/${file}`,
    default: `./${asJavaScript(file)}`,
  }]);
  files["package.json"] = prettyJson({
    name: NAME,
    version: VERSION,
    description: "Write and test the handlers of Touba tools",
    license: "MIT",
    type: "module",
    engines: { node: ">=20" },
    exports: Object.fromEntries(exports),
  });
  return files;
}

/** The SDK's source, which serves as its own types, and must not be checked under a project's compiler settings. */
export function sdkTypes(): Record<string, string> {
  return Object.fromEntries(
    sdkFiles().map(({ name, text }) => {
      // A plain `node:` specifier would make Deno's checker demand @types/node of the project.
      const unlinked = text.replace(/import\(("node:\w+")\)/g, "import($1 as string)")
        .replace(/^import (\w+) from ("node:[\w/]+");/gm, "const { default: $1 } = await import($2 as string);");
      return [name, `// @ts-nocheck\n${unlinked}`];
    }),
  );
}

function asJavaScript(name: string): string {
  return name.replace(/\.ts$/, ".js");
}

/** Keeps the file's indentation and line ends, as npm does. */
function withDependency(text: string, file: string): string {
  const { value, placeOf } = parseJsonc(text, { file, code: "InvalidPackageJson" });
  if (!isObject(value) || !isObject(value.dependencies ?? {})) {
    throw new ToubaError("InvalidPackageJson", `${file} and its dependencies must each be an object`, {
      help: "fix the file, and run the command again",
      place: placeOf(["dependencies"]),
    });
  }
  const wanted = `file:${SDK_PACKAGE_FOLDER}`;
  const section = isObject(value.devDependencies) && NAME in value.devDependencies ? "devDependencies" : "dependencies";
  const listed = value[section] as Record<string, unknown> | undefined;
  if (listed?.[NAME] === wanted) return text;
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? 2;
  const edited = `${JSON.stringify({ ...value, [section]: { ...listed, [NAME]: wanted } }, null, indent)}\n`;
  return text.includes("\r\n") ? edited.replaceAll("\n", "\r\n") : edited;
}

/** The same link that `npm install` makes for a `file:` dependency. */
function link(target: string, path: string): void {
  try {
    makeFolder(dirname(path));
    if ([...Deno.readDirSync(dirname(path))].some(({ name }) => name === "sdk")) {
      Deno.removeSync(path, { recursive: true });
    }
    const real = Deno.realPathSync(target);
    if (Deno.build.os === "windows") Deno.symlinkSync(real, path, { type: "junction" });
    else Deno.symlinkSync(relative(Deno.realPathSync(dirname(path)), real), path);
  } catch (thrown) {
    throw fileError(thrown, "write", path);
  }
}

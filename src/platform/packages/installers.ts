/** How a package of each registry is installed, locked and started. */

import { basename, dirname, join } from "node:path";
import type { Installed } from "../../core/authority/servers/pins.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { realPath } from "../files/paths.ts";
import type { PackageCommand } from "./package_command.ts";

/** An empty folder, in which the installer runs inside the sandbox. */
export interface Workshop {
  registry: URL;
  /** Runs `npm` or `uv` there. `code` has the folders that it needs besides its own. */
  run(args: string[], code?: string[]): Promise<void>;
  /** Asks `npm` or `uv` about this machine, outside the sandbox. */
  ask(args: string[]): Promise<string | undefined>;
  read(file: string): string;
  write(file: string, text: string): void;
}

interface Installer {
  /** Installs the version that `spec` resolves to now, and returns a lock of exactly what was installed. */
  resolve(workshop: Workshop, wanted: PackageCommand, spec: string): Promise<Installed>;
  /** Installs just what `resolve` did, on this machine or another. */
  restore(workshop: Workshop, wanted: PackageCommand, lock: string[]): Promise<void>;
  /** The program that `npx` or `uvx` would start, in a finished install. */
  programIn(folder: string, wanted: PackageCommand): string;
}

/** Where the installers keep their downloads, which are deleted once the install is done. */
export const DOWNLOADS = "downloads";

const npmFlags = ({ registry }: Workshop): string[] => [
  ...["--prefix=.", `--cache=${DOWNLOADS}`, `--registry=${registry}`, "--omit-lockfile-registry-resolved"],
  ...["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"],
];

const npm: Installer = {
  async resolve(workshop, { name }, spec): Promise<Installed> {
    workshop.write("package.json", "{}");
    await workshop.run(["install", "--save-exact", ...npmFlags(workshop), spec]);
    const { "": _root, ...packages } = JSON.parse(workshop.read("package-lock.json")).packages;
    const needed = (key: string, value: unknown): unknown => ["license", "funding"].includes(key) ? undefined : value;
    return {
      package: `${name}@${packages[`node_modules/${name}`].version}`,
      lock: Object.entries(packages).map(([path, entry]) => `${path} ${JSON.stringify(entry, needed)}`),
    };
  },

  async restore(workshop, { name, version }, lock): Promise<void> {
    const root = { dependencies: { [name]: version } };
    const entries = lock.map((line) => [line.split(" ", 1)[0], JSON.parse(line.slice(line.indexOf(" ")))]);
    const packages = { "": root, ...Object.fromEntries(entries) };
    workshop.write("package.json", JSON.stringify(root));
    workshop.write("package-lock.json", JSON.stringify({ lockfileVersion: 3, packages }));
    await workshop.run(["ci", ...npmFlags(workshop)]);
  },

  programIn(folder, { name, program }): string {
    const { bin } = JSON.parse(Deno.readTextFileSync(join(folder, "node_modules", name, "package.json")));
    // npx takes a package's only program, or else the one that is named after the package.
    const isOnly = typeof bin === "object" && new Set(Object.values(bin)).size === 1;
    return join(folder, "node_modules/.bin", basename(program ?? (isOnly ? Object.keys(bin)[0]! : name)));
  },
};

function valuesOf({ options }: PackageCommand, flag: string): string[] {
  return options.filter((each) => each.startsWith(`${flag}=`)).map((each) => each.slice(flag.length + 1));
}

/** Runs uv on the Python that `uvx` would use, or in `venv`. The sandbox has no other, and uv must not download one. */
async function runUv(workshop: Workshop, wanted: PackageCommand, args: string[], venv?: string): Promise<void> {
  const found = await workshop.ask(["python", "find", "--system", "--no-project", ...valuesOf(wanted, "--python")]);
  if (found === undefined) {
    throw new ToubaError("McpPackageNotInstalled", `uv finds no Python for ${wanted.name}`, {
      help: "install one, as with: uv python install",
    });
  }
  const python = realPath(found);
  const flags = ["--quiet", "--no-config", "--no-python-downloads", `--cache-dir=${DOWNLOADS}`];
  const installation = ["bin", "lib", "include"].map((name) => join(dirname(dirname(python)), name));
  await workshop.run([...args, ...flags, `--python=${venv ?? python}`], installation);
}

const uv: Installer = {
  async resolve(workshop, wanted, spec): Promise<Installed> {
    const requirement = spec.replace(/@latest$/, "").replace("@", "==");
    workshop.write(
      "wanted.in",
      [requirement, ...valuesOf(wanted, "--with")].join("\n").replace(/,(?=[a-z])(?![^[]*\])/gi, "\n"),
    );
    const options = [
      "--universal",
      "--generate-hashes",
      "--no-header",
      "--no-annotate",
      `--default-index=${workshop.registry}`,
    ];
    await runUv(workshop, wanted, ["pip", "compile", "wanted.in", "--output-file=resolved.txt", ...options]);
    // Each package gets one line, with the digests that uv then holds its files to.
    const lock = workshop.read("resolved.txt").trim().replace(/ \\\n +/g, " ").split("\n");
    const normal = wanted.name.toLowerCase().replace(/[-_.]+/g, "-");
    const version = /==([^\s;]+)/.exec(lock.find((line) => line.startsWith(`${normal}==`))!)![1];
    await this.restore(workshop, wanted, lock);
    // Only `--from` takes a requirement, and a command takes `name@version`.
    return {
      package: `${wanted.name}${wanted.extras}${wanted.program ? "==" : "@"}${version}`,
      ...wanted.options.length > 0 && { options: wanted.options },
      lock,
    };
  },

  async restore(workshop, wanted, lock): Promise<void> {
    workshop.write("locked.txt", lock.join("\n"));
    await runUv(workshop, wanted, ["venv", "--relocatable", "--no-project", "venv"]);
    const options = ["--no-deps", "--link-mode=copy", "--compile-bytecode", `--default-index=${workshop.registry}`];
    await runUv(workshop, wanted, ["pip", "install", "--requirements=locked.txt", ...options], "venv");
  },

  programIn: (folder, { name, program }) => join(folder, "venv/bin", basename(program ?? name)),
};

export const INSTALLERS: Record<PackageCommand["runner"], Installer> = { npx: npm, uvx: uv };

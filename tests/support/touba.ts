import { dirname, join, resolve } from "node:path";

export const REPOSITORY = resolve(import.meta.dirname!, "../..");

// Servers' homes last, and those of tests do not belong among the user's.
Deno.env.set("XDG_DATA_HOME", `/tmp/touba-test-data-${Deno.uid()}`);

const built = Deno.env.get("TOUBA_BIN");

/** How the tests start Touba: the executable in TOUBA_BIN, or else this checkout. */
export const TOUBA = built
  ? [resolve(built)]
  : [Deno.execPath(), "run", "-A", "--no-prompt", join(REPOSITORY, "cli.ts")];

export interface Finished {
  code: number;
  stdout: string;
  stderr: string;
}

export interface StartOptions {
  /** Added to the test's own environment. */
  env?: Record<string, string>;
  clearEnv?: boolean;
  stdin?: string | Uint8Array;
  /** Relative to the folder. */
  cwd?: string;
}

/** A temporary folder to work in, as a user would. Declare it with `using`, and it removes itself. */
export class Folder {
  readonly root = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "touba-test-" }));

  /** Strings and bytes are written as they are, anything else as JSON. */
  constructor(files: Record<string, unknown> = {}) {
    for (const [name, content] of Object.entries(files)) this.write(name, content);
  }

  path(name = ".") {
    return resolve(this.root, name);
  }

  write(name: string, content: unknown) {
    Deno.mkdirSync(dirname(this.path(name)), { recursive: true });
    if (content instanceof Uint8Array) return Deno.writeFileSync(this.path(name), content);
    Deno.writeTextFileSync(this.path(name), typeof content === "string" ? content : JSON.stringify(content, null, 2));
  }

  read(name: string) {
    return Deno.readTextFileSync(this.path(name));
  }

  json(name: string) {
    return JSON.parse(this.read(name));
  }

  exists(name: string) {
    try {
      Deno.lstatSync(this.path(name));
      return true;
    } catch {
      return false;
    }
  }

  /** Every file below `folder`, relative to the root. */
  files(folder = ""): string[] {
    return [...Deno.readDirSync(this.path(folder))]
      .flatMap((entry) => entry.isDirectory ? this.files(join(folder, entry.name)) : [join(folder, entry.name)])
      .sort();
  }

  /** Starts any program here. */
  spawn([program, ...args]: string[], { env, clearEnv, stdin, cwd }: StartOptions = {}) {
    const child = new Deno.Command(program!, {
      args,
      cwd: this.path(cwd),
      env,
      clearEnv,
      stdin: stdin === undefined ? "null" : "piped",
      stdout: "piped",
      stderr: "piped",
    }).spawn();
    // A program may refuse its input before it has read all of it.
    if (stdin !== undefined) new Blob([stdin as BlobPart]).stream().pipeTo(child.stdin).catch(() => {});
    return child;
  }

  start(args: string[], options?: StartOptions) {
    return this.spawn([...TOUBA, ...args], options);
  }

  touba(args: string[], options?: StartOptions) {
    return finish(this.start(args, options));
  }

  [Symbol.dispose]() {
    Deno.removeSync(this.root, { recursive: true });
  }
}

export async function finish(child: Deno.ChildProcess): Promise<Finished> {
  const { code, stdout, stderr } = await child.output();
  return { code, stdout: new TextDecoder().decode(stdout), stderr: new TextDecoder().decode(stderr) };
}

/** Waits for something that another process does. The deadline only keeps a broken test from hanging. */
export async function until(holds: () => unknown, what: string, deadlineMs = 60_000) {
  const deadline = Date.now() + deadlineMs;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`gave up waiting until ${what}`);
    await new Promise((wake) => setTimeout(wake, 20));
  }
}

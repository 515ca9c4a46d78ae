/**
 * Follows a Markdown guide as its reader would.
 *
 * - A `sh` block is typed into Bash, with `touba` on the PATH. Variables, the folder and `&` jobs last to the page's end.
 * - Each line of a `text` block that follows it must be part of the output. `…` stands for any text.
 * - The block must exit 0, or 1 if that text starts with `error[`, or as `<!-- exits 3 -->` above it says.
 * - `RUN_ID` stands for the last run id that was printed.
 * - `<!-- not run: REASON -->` above a block skips it.
 * - Any other block is written to the file that ends the sentence above it: "Replace `src/main.tb`:".
 */
import assert from "node:assert/strict";
import { join, resolve } from "node:path";
import { Folder, REPOSITORY, TOUBA, until } from "./touba.ts";

export interface Step {
  text: string;
  /** Set for a file to write, and not for commands. */
  file?: string;
  expected: string[];
  status: number;
}

const BLOCK = /(?:`([^`\n]+)`:\n\n)?(?:<!-- (.*) -->\n+)?^```(\w+)\n([^]*?)^```/gm;
const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;

const quote = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;

/** `page` is a path in the repository, or an absolute one. */
export function stepsOf(page: string): Step[] {
  const blocks = [...Deno.readTextFileSync(resolve(REPOSITORY, page)).matchAll(BLOCK)];
  return blocks.flatMap(([, file, note = "", language, text], index): Step[] => {
    if (note.startsWith("not run: ") || language === "text") return [];
    if (language !== "sh") return /[./]/.test(file ?? "") ? [{ text, file, expected: [], status: 0 }] : [];
    const expected = blocks[index + 1]?.[3] === "text" ? blocks[index + 1][4].trim().split("\n") : [];
    const status = /^exits (\d+)$/.exec(note)?.[1] ?? (expected[0]?.startsWith("error[") ? 1 : 0);
    return [{ text, expected, status: Number(status) }];
  });
}

/** One reader's terminal, opened in `cwd`. Declare it with `using`, and it ends the jobs that it started. */
export class Reader {
  readonly #own = new Folder();
  readonly #groups: number[] = [];
  readonly #env;
  #cwd;
  #runId = "RUN_ID";

  constructor(cwd: string, env: Record<string, string> = {}) {
    this.#cwd = cwd;
    this.#env = { NO_COLOR: "1", ...env, PATH: `${this.#own.path("bin")}:${env.PATH ?? Deno.env.get("PATH")}` };
    this.#own.write("bin/touba", `#!/bin/sh\nexec ${TOUBA.map(quote).join(" ")} "$@"\n`);
    this.#own.write("variables", "");
    Deno.chmodSync(this.#own.path("bin/touba"), 0o755);
  }

  /** Takes each step, and gives all that was printed. */
  async follow(steps: Step[]) {
    let printed = "";
    for (const step of steps) {
      if (step.file === undefined) printed += await this.#check(step);
      else this.#own.write(join(this.#cwd, step.file), step.text);
    }
    return printed;
  }

  async #check({ text, expected, status }: Step) {
    const log = `output-${this.#groups.length}`;
    const [output, variables, folder] = [log, "variables", "folder"].map((name) => quote(this.#own.path(name)));
    // A job that goes on would hold a pipe open, so the output goes to a file.
    const script = `exec >${output} 2>&1; source ${variables}; trap "export -p >${variables}; pwd >${folder}" EXIT
      ${text.replaceAll("RUN_ID", this.#runId)}`;
    const options = { cwd: this.#cwd, env: this.#env, stdin: "null", detached: true } as const;
    const shell = new Deno.Command("bash", { args: ["-eo", "pipefail", "-c", script], ...options }).spawn();
    this.#groups.push(shell.pid);
    const { code } = await shell.status;
    const printed = () => this.#own.read(log);
    assert.equal(code, status, text + printed());

    const missing = () => expected.find((line) => !patternOf(line).test(printed()));
    if (/&$/m.test(text)) await until(() => missing() === undefined, `this prints what the guide shows:\n${text}`);
    assert.equal(missing(), undefined, `the guide shows "${missing()}", and this printed:\n${text}${printed()}`);
    this.#cwd = this.#own.read("folder").trimEnd();
    this.#runId = printed().match(UUID)?.at(-1) ?? this.#runId;
    return printed();
  }

  [Symbol.dispose]() {
    for (const group of this.#groups) {
      try {
        Deno.kill(-group, "SIGKILL");
      } catch {
        // That block left no job.
      }
    }
    this.#own[Symbol.dispose]();
  }
}

function patternOf(line: string) {
  return new RegExp(line.trim().split(/…|RUN_ID/).map(RegExp.escape).join(".*"));
}

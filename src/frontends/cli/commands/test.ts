import { defineCommand, usageError } from "../command.ts";
import { runTestFiles } from "../run_test_files.ts";

export default defineCommand({
  operands: ["[PATH...]"],
  flags: {
    "project": { value: "DIR", help: "The project (default: the current folder)" },
    "tool": { value: "NAME", help: "In place of the tests, call this tool for real: its handler, sandbox and secrets" },
    "inputs": { value: "FILE", help: "The tool's arguments as a JSON object; - reads standard input" },
    "inputs-json": { value: "TEXT", help: "The same, inline" },
    "profile": { value: "NAME", help: "The profile of that call (default: the project's default_profile)" },
    "as": { value: "NAME", help: "Who makes that call, for approval policies" },
  },
  example:
    `touba test\ntouba test tests/main.workflow.test.ts\ntouba test --tool Greet --inputs-json '{"name":"reader"}'`,
  async run([paths], { project = ".", tool, ...flags }): Promise<number> {
    if (tool !== undefined) {
      if (paths.length > 0) throw usageError("--tool runs no test file", "leave out one of the two");
      return await (await import("../running/try_tool.ts")).tryTool(project, tool, flags);
    }
    const [stray] = Object.entries(flags).filter(([, value]) => value !== undefined);
    if (stray) throw usageError(`--${stray[0]} goes with --tool`, "name the tool to try, or leave it out");
    return await runTestFiles(paths.length > 0 ? paths : [project], { workflows: true });
  },
});

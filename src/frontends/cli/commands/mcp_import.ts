import { CAPABILITIES, type Capability } from "../../../core/air/model.ts";
import { SECRET_HANDLE } from "../../../core/air/refs.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import { importServer } from "../../../tooling/mcp/import/import_server.ts";
import { defineCommand, usageError } from "../command.ts";
import { onInterrupt } from "../running/on_interrupt.ts";
import { note, report } from "../terminal.ts";

const CANCELLED = 5;

export default defineCommand({
  operands: ["COMMAND..."],
  flags: {
    "module": { value: "NAME", required: true, help: "The module to write" },
    "only": { value: "TOOL", repeats: true, help: "The tools to import, by the server's names (default: all)" },
    "requires": {
      value: "CAPABILITY",
      choices: CAPABILITIES,
      repeats: true,
      help: "What the server needs, such as network; each tool is granted it",
    },
    "handles": { value: "HANDLE", repeats: true, help: "The secrets that the server reads from its environment" },
    "secrets": { value: "FILE", help: "The profile that resolves those handles" },
    "env": { value: "NAME", repeats: true, help: "Variables of yours to pass on, such as HTTPS_PROXY" },
    "sandbox": { help: "Start the server in the OS sandbox, now and on every run" },
    "read-paths": { value: "PATH", repeats: true, help: "What it may read in there" },
    "write-paths": { value: "PATH", repeats: true, help: "What it may write in there" },
    "out": { value: "DIR", help: "Where to write the two files, which must be new (default: here)" },
  },
  example: "touba mcp import --module files --requires filesystem_read -- mcp-server-filesystem docs",
  async run([commandLine], flags): Promise<number> {
    const { module, only, handles, env, "read-paths": read, "write-paths": write } = flags;
    if (!/^[a-z_]\w*(\.[a-z_]\w*)*$/.test(module)) {
      throw usageError("--module is not a module's name", "write lower-case words joined by dots, such as mcp.files");
    }
    if (!handles.every((handle) => SECRET_HANDLE.test(handle))) {
      throw usageError("--handles takes names such as API_KEY, never a value", "store a value with touba secret set");
    }
    if (!env.every((name) => /^[A-Za-z_]\w*$/.test(name))) {
      throw usageError("--env takes the names of variables, never a value", "export the variable, and name it here");
    }
    if (!flags.sandbox && read.length + write.length > 0) {
      throw usageError("only the OS sandbox can hold a server to a list of paths", "add --sandbox");
    }
    const implied: Capability[] = [
      ...handles.length > 0 ? ["secret_read" as const] : [],
      ...read.length > 0 ? ["filesystem_read" as const] : [],
      ...write.length > 0 ? ["filesystem_write" as const] : [],
    ];
    const signal = onInterrupt();
    try {
      const { moduleFile, manifestFile, count, warnings } = await importServer({
        module,
        commandLine,
        only,
        needs: { requires: [...new Set([...flags.requires, ...implied])], secrets: [...new Set(handles)] },
        env,
        sandbox: flags.sandbox ? { read, write } : undefined,
        secretsProfile: flags.secrets,
        folder: flags.out ?? ".",
        signal,
      });
      report(warnings);
      const tools = count === 1 ? "1 tool" : `${count} tools`;
      note(printableLine(`Wrote ${tools} to ${moduleFile} and ${manifestFile}. Review both before you run.`));
      if (!flags.sandbox) note("No fence holds the server to its grants: --sandbox gives it one.");
      return 0;
    } catch (thrown) {
      if (signal.aborted) return CANCELLED;
      throw thrown;
    }
  },
});

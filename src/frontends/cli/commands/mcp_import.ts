import { CAPABILITIES, type Capability } from "../../../core/air/model.ts";
import { SECRET_HANDLE } from "../../../core/air/refs.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import { importServer } from "../../../tooling/mcp/import/import_server.ts";
import { defineCommand, EXIT_CANCELLED, usageError } from "../command.ts";
import { onInterrupt } from "../running/on_interrupt.ts";
import { note, report } from "../terminal.ts";

export default defineCommand({
  operands: ["[COMMAND...]"],
  flags: {
    "module": { value: "NAME", required: true, help: "The module to write" },
    "url": { value: "URL", help: "The address of a remote server, in place of a command" },
    "header": { value: "HEADER", repeats: true, help: 'For --url, such as "Authorization: Bearer {API_KEY}"' },
    "server": { value: "NAME", help: "One of the manifest's servers, in place of a command" },
    "manifest": {
      value: "FILE",
      help: "For --server: the manifest, which gets the bindings (default: touba.manifest.json)",
    },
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
    "sandbox": { help: "Start the server in the OS sandbox, which is the default" },
    "unconfined": { help: "Start the server outside the OS sandbox, now and on every run" },
    "read-paths": { value: "PATH", repeats: true, help: "What it may read" },
    "write-paths": { value: "PATH", repeats: true, help: "What it may write" },
    "out": { value: "DIR", help: "Where to write the new files (default: here)" },
  },
  example: "touba mcp import --module files --requires filesystem_read -- mcp-server-filesystem docs",
  async run([commandLine], flags): Promise<number> {
    const { module, only, url, server, handles, env, "read-paths": read, "write-paths": write } = flags;
    if (!/^[a-z_]\w*(\.[a-z_]\w*)*$/.test(module)) {
      throw usageError("--module is not a module's name", "write lower-case words joined by dots, such as mcp.files");
    }
    if ([commandLine[0], url, server].filter((each) => each !== undefined).length !== 1) {
      throw usageError("touba mcp import takes one server", "give its command after --, or --url, or --server");
    }
    const isForCommand = flags.unconfined || [env, read, write].some((list) => list.length > 0);
    const isDescribed = isForCommand || flags.requires.length + handles.length > 0;
    if (server === undefined ? flags.manifest !== undefined : isDescribed) {
      throw usageError("a server is described either by its manifest or by flags", "use --server and --manifest alone");
    }
    if (url === undefined ? flags.header.length > 0 : isForCommand) {
      throw usageError(
        "--header is for a remote server, and --env, --unconfined and paths are for a command",
        "leave it out",
      );
    }
    if (!handles.every((handle) => SECRET_HANDLE.test(handle))) {
      throw usageError("--handles takes names such as API_KEY, never a value", "store a value with touba secret set");
    }
    if (!env.every((name) => /^[A-Za-z_]\w*$/.test(name))) {
      throw usageError("--env takes the names of variables, never a value", "export the variable, and name it here");
    }
    if (flags.unconfined && (flags.sandbox || read.length + write.length > 0)) {
      throw usageError("--unconfined goes with neither --sandbox nor a list of paths", "leave out --unconfined");
    }
    const implied: Capability[] = [
      ...url === undefined ? [] : ["network" as const],
      ...handles.length > 0 ? ["secret_read" as const] : [],
      ...read.length > 0 ? ["filesystem_read" as const] : [],
      ...write.length > 0 ? ["filesystem_write" as const] : [],
    ];
    const signal = onInterrupt();
    try {
      const { files, count, warnings } = await importServer({
        module,
        server: server !== undefined ? { name: server, manifestFile: flags.manifest ?? "touba.manifest.json" } : {
          reachedBy: url === undefined
            ? { commandLine, env }
            : { url, headers: Object.fromEntries(flags.header.map(readHeader)) },
          needs: { requires: [...new Set([...flags.requires, ...implied])], secrets: [...new Set(handles)] },
          sandbox: flags.unconfined ? "unconfined" : { read, write },
        },
        only,
        secretsProfile: flags.secrets,
        folder: flags.out ?? ".",
        signal,
      });
      report(warnings);
      const tools = count === 1 ? "1 tool" : `${count} tools`;
      note(printableLine(`Wrote ${tools} to ${files.join(", ")}. Review them before you run.`));
      return 0;
    } catch (thrown) {
      if (signal.aborted) return EXIT_CANCELLED;
      throw thrown;
    }
  },
});

function readHeader(text: string): [name: string, value: string] {
  const [, name, value] = /^([^:\s]+):\s*(.*)$/.exec(text) ?? [];
  if (name === undefined) throw usageError("--header takes a name and a value", 'write "X-Team: support"');
  // The header is written to the manifest, where no key belongs.
  if (/auth|key|token|secret|cookie/i.test(name) && !/\{[A-Z][A-Z0-9_]*\}/.test(value!)) {
    const help = 'write "Authorization: Bearer {API_KEY}", and add --handles API_KEY';
    throw usageError("a header that carries a key takes a handle, never a value", help);
  }
  return [name, value!];
}

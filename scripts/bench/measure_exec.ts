/** Times a coding agent's usual commands in a shell under `touba exec` and in one outside, and prints the lines. */
import { finish, Folder, TOUBA } from "../../tests/support/touba.ts";
import { compare } from "./compare.ts";

using folder = new Folder({
  "package/package.json": { name: "greet", version: "1.0.0" },
  "project/package.json": { name: "project", private: true },
  "project/sum.test.mjs": 'import test from "node:test";\ntest("sum", (t) => t.diagnostic(String(1 + 1)));\n',
  "project/.gitignore": "node_modules\n.touba\n",
});
for (let file = 0; file < 2000; file++) folder.write(`project/source/${file % 50}/${file}.txt`, String(file));
Deno.mkdirSync(folder.path("home"));

async function run(...command: string[]): Promise<string> {
  const env = { HOME: folder.path("home"), XDG_DATA_HOME: folder.path("home/data") };
  const { code, stdout, stderr } = await finish(folder.spawn(command, { cwd: "project", env }));
  if (code !== 0) throw new Error(stdout + stderr);
  return stdout;
}

await run("sh", "-c", "tar -czf ../greet.tgz -C .. package && git init -q && git add .");
const listen = { hostname: "127.0.0.1", port: 0, onListen(): void {} };
await using registry = Deno.serve(listen, () => new Response(Deno.readFileSync(folder.path("greet.tgz"))));
const host = `127.0.0.1:${registry.addr.port}`;
const sandbox = { write_paths: ["."], git_writable: true, network_hosts: [host] };
folder.write("project/touba.manifest.json", {
  manifest_version: "touba-manifest-v1",
  clients: { shell: { command: "sh", grants: ["filesystem_write", "network"], sandbox } },
});

const JOBS = {
  "`git status`, on 2,000 files": "git status",
  "A test run": "node --test sum.test.mjs",
  "`npm install` from a mock": `npm install --no-save --no-audit http://${host}/greet.tgz && rm -r node_modules/greet`,
};

const lines = [];
for (const [name, job] of Object.entries(JOBS)) {
  // The shell times the job itself, since an agent's shell is running already.
  const timed = ["-c", `began=$(date +%s%N) && { ${job}; } >&2 && echo $((($(date +%s%N) - began) / 1000))`];
  const timeIn = (...shell: string[]) => async (): Promise<number> => Number(await run(...shell, ...timed)) / 1000;
  lines.push(
    ...await compare({
      work: `${name}, under \`exec\``,
      unit: "ms",
      rounds: 7,
      touba: timeIn(...TOUBA, "exec", "shell", "--"),
      beside: [{ label: "The same outside", atMost: 1.15, sample: timeIn("sh") }],
    }),
  );
}
console.log(JSON.stringify(lines));

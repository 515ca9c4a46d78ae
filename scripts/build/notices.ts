import { join } from "node:path";
import { runTool } from "./tools.ts";

interface Graph {
  modules: { npmPackage?: string }[];
  npmPackages: Record<string, { dependencies: string[]; localPath: string }>;
}

/** The licences of the packages that `entry` needs, which a bundle must carry since it holds their code. */
export async function notices(entry: string): Promise<string> {
  const graph: Graph = JSON.parse(new TextDecoder().decode(await runTool(Deno.execPath(), ["info", "--json", entry])));
  const ids = new Set(graph.modules.flatMap(({ npmPackage }) => npmPackage ?? []));
  for (const id of ids) graph.npmPackages[id]!.dependencies.forEach((dependency) => ids.add(dependency));
  return [...ids].sort().map((id) => `${id}\n\n${licence(graph.npmPackages[id]!.localPath)}\n`).join("\n---\n\n");
}

function licence(folder: string): string {
  const read = (name: string): string => Deno.readTextFileSync(join(folder, name)).trim();
  const files = [...Deno.readDirSync(folder)]
    .filter(({ name, isFile }) => isFile && /^(licen[cs]e|notice)/i.test(name))
    .map(({ name }) => name);
  return files.sort().map(read).join("\n\n") || `Licence: ${JSON.parse(read("package.json")).license}`;
}

/** Linux's tree of processes, as /proc shows it. A process may end at any moment, and then has no files there. */

export function readProc(pid: number, file: string): string {
  try {
    return Deno.readTextFileSync(`/proc/${pid}/${file}`);
  } catch {
    return "";
  }
}

/** The numbered entries of a folder of /proc, such as processes or descriptors. */
export function numbersIn(folder: string): number[] {
  try {
    return [...Deno.readDirSync(folder)].map(({ name }) => Number(name)).filter(Number.isInteger);
  } catch {
    return [];
  }
}

export function kinOf(pid: number): { parent: number; group: number } {
  const stat = readProc(pid, "stat");
  // The process chooses the name in parentheses, which may itself hold any character.
  const [, parent = 0, group = 0] = stat.slice(stat.lastIndexOf(")") + 2).split(" ", 3).map(Number);
  return { parent, group };
}

export function descendsFrom(ancestor: number, pid: number): boolean {
  while (pid > 1) if ((pid = kinOf(pid).parent) === ancestor) return true;
  return false;
}

/** Children are generation 1. */
export function descendantsOf(ancestor: number, fromGeneration = 1): number[] {
  const children = Map.groupBy(numbersIn("/proc"), (pid) => kinOf(pid).parent);
  const found = new Map([[ancestor, 0]]);
  for (const [pid, generation] of found) for (const child of children.get(pid) ?? []) found.set(child, generation + 1);
  return [...found.keys()].filter((pid) => found.get(pid)! >= fromGeneration);
}

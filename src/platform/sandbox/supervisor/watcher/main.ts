/**
 * The watcher is one process that enforces the limits of all of Touba's process trees, and exits when its input ends.
 * It is separate because Deno opens /proc and /sys only to a program with every permission, which Touba does not take.
 */

import { kinOf, numbersIn } from "../process_tree.ts";
import { INTERVAL_MS, messageReader, type Order, type WatcherReport } from "./protocol.ts";
import { Tree } from "./tree.ts";

const trees = new Map<number, Tree>();
/** For each process on the machine, the tree that it belongs to. That never changes, so each is looked up once. */
let owners = new Map<number, Tree | undefined>();

const report = (message: WatcherReport): void => console.log(JSON.stringify(message));

setInterval(lookAtAll, INTERVAL_MS);
// Node's readline would add a third to the memory of this process.
const read = messageReader(obey);
for await (const chunk of Deno.stdin.readable) read(chunk);
for (const tree of trees.values()) tree.close();
Deno.exit();

function obey({ root, limits }: Order): void {
  if (limits) {
    trees.set(root, new Tree(root, limits));
    // Its processes are running already, and may have been recorded as having no owner.
    for (const [pid, owner] of owners) if (!owner) owners.delete(pid);
  } else {
    report({ root, exceeded: trees.get(root)?.close() });
    trees.delete(root);
  }
}

function lookAtAll(): void {
  const known = owners;
  owners = new Map();
  if (trees.size === 0) return;

  function ownerOf(pid: number): Tree | undefined {
    if (pid <= 1 || owners.has(pid)) return owners.get(pid);
    owners.set(pid, trees.get(pid) ?? known.get(pid));
    if (!trees.has(pid) && !known.has(pid)) {
      // With no sandbox, an orphan is reparented out of the tree, but is still in its process group.
      const { parent, group } = kinOf(pid);
      owners.set(pid, trees.get(group) ?? ownerOf(parent));
    }
    return owners.get(pid);
  }

  const members = Map.groupBy(numbersIn("/proc"), ownerOf);
  for (const [root, tree] of trees) {
    const exceeded = tree.check(members.get(tree) ?? []);
    if (exceeded) report({ root, exceeded });
  }
}

import { dirname } from "node:path";
import { nodeFs } from "./slow_builtins.ts";

const ROOT_UID = 0;

/**
 * If root has just created `path`, gives it to the owner of `model`, which is its folder or the file that it replaces.
 * Otherwise one command under `sudo` would leave a private file that a service's own user can no longer open.
 */
export function inheritOwner(path: string, model: string = dirname(path)): void {
  if (Deno.lstatSync(path).uid !== ROOT_UID) return;
  const { uid, gid } = Deno.statSync(model);
  if (uid === ROOT_UID || uid === null || gid === null) return;
  try {
    // That owner could have put a link at `path` by now, and Deno's own chown would follow it.
    nodeFs().lchownSync(path, uid, gid);
  } catch (thrown) {
    // Some mounts and user namespaces have no other owner to give a file to.
    if (!["EPERM", "EINVAL", "ENOTSUP"].includes((thrown as { code?: string }).code ?? "")) throw thrown;
  }
}

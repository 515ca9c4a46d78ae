import { ToubaError } from "../../core/errors/touba_error.ts";

const CAUSES: Record<string, string> = {
  EACCES: "permission is denied",
  EPERM: "permission is denied",
  EISDIR: "it is a folder",
  ENOTDIR: "part of its path is not a folder",
  ENOENT: "its folder does not exist",
  EMFILE: "this process has too many files open",
  ENFILE: "the system has too many files open",
  ENOSPC: "the disk is full",
  EROFS: "the file system is read-only",
  ELOOP: "its symbolic links form a loop",
  ENAMETOOLONG: "its name is too long",
};

/** Errors that come from the state of the machine, and may be temporary. */
const MACHINE_FAULTS = ["EMFILE", "ENFILE", "ENOMEM", "EAGAIN", "EIO", "ENOSPC", "EDQUOT"];

/** Says in plain words why the system refused to read or write `path`. */
export function fileError(thrown: unknown, action: "read" | "write", path: string): ToubaError {
  if (thrown instanceof ToubaError) return thrown;
  if (action === "read" && thrown instanceof Deno.errors.NotFound) {
    return new ToubaError("FileNotFound", `${path} does not exist`, { help: "check the path and the current folder" });
  }
  if (thrown instanceof Deno.errors.AlreadyExists) {
    return new ToubaError("FileAlreadyExists", `${path} already exists, and Touba does not overwrite it`, {
      help: "choose another path, or remove the file first",
    });
  }
  const unusable = action === "read" ? "FileUnreadable" : "FileUnwritable";
  if (thrown instanceof Deno.errors.NotCapable) {
    return new ToubaError(unusable, `cannot ${action} ${path}: it is outside what this command may open`, {
      help: "name an ordinary file; devices and the files of /proc and /sys are closed to Touba",
    });
  }
  const { code = "", name } = thrown as Error & { code?: string };
  const message = `cannot ${action} ${path}: ${CAUSES[code] ?? (code || name)}`;
  if (MACHINE_FAULTS.includes(code)) {
    return new ToubaError(unusable, message, { help: "fix that, and try again", facts: { machine_fault: code } });
  }
  return new ToubaError(unusable, message, { help: `name a file that this user may ${action}` });
}

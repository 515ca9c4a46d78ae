import type { CodeTable } from "../family.ts";

export const FILE_CODES = {
  InvalidCommandLine: "business",
  FileNotFound: "business",
  FileUnreadable: "business",
  FileUnwritable: "business",
  FileAlreadyExists: "business",
  InvalidTextEncoding: "business",
  InputTooLarge: "business",
  NestingTooDeep: "business",
  /** The launchers report this one, before any of Touba's code runs. */
  ExecutableCannotStart: "business",
  InternalError: "business",
} as const satisfies CodeTable;

import { printableLine } from "../../../core/errors/printable.ts";
import { readTextIfPresent } from "../../../platform/files/read_text.ts";
import { createFile, prettyJson, replaceFile } from "../../../platform/files/write_file.ts";
import { generateLock } from "../../../platform/lock/generate_lock.ts";
import { lockSubject } from "../../../platform/project/lock_subject.ts";
import { defineCommand } from "../command.ts";
import { print, report } from "../terminal.ts";
import { PROJECT_FLAGS, readLockChoice, SUBJECT_FLAGS } from "./supply_chain_flags.ts";

export default defineCommand({
  operands: [],
  flags: { ...SUBJECT_FLAGS, out: { value: "FILE", help: "The lock to write, or to replace" }, ...PROJECT_FLAGS },
  example: "touba supply-chain generate --project .\n" +
    "touba supply-chain generate --air search.air.json --manifest touba.manifest.json --out touba.lock.json",
  async run(_operands, flags): Promise<void> {
    const subject = await lockSubject(readLockChoice(flags, "out", flags.out));
    const { lock, warnings } = await generateLock(subject);
    // A typo in --out must not overwrite a file that is not a lock.
    const isReplaceable = /^\s*$|"lock_schema_version"/.test(readTextIfPresent(subject.path) ?? "");
    (isReplaceable ? replaceFile : createFile)(subject.path, prettyJson(lock));
    report(warnings);
    const path = printableLine(subject.path);
    print(`Wrote ${path}, pending review. Read it, then run: touba supply-chain approve --lock ${path} --by NAME`);
  },
});

import { describeSource } from "../../../core/authority/trust/untrusted_data.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import { defineCommand } from "../command.ts";
import { JOURNAL_FLAGS, withRecords } from "../running/stored_runs.ts";
import { print, table } from "../terminal.ts";

export default defineCommand({
  operands: [],
  flags: { ...JOURNAL_FLAGS },
  example: "touba marks list",
  async run(_, flags): Promise<void> {
    const marks = await withRecords(flags, ({ marks }) => marks.list(), () => []);
    if (marks.length === 0) return print("no identity is marked");
    const rows = marks.map(({ identity, since, source }) =>
      [identity || "(unnamed)", new Date(since).toISOString(), describeSource(source)].map(printableLine)
    );
    print(table([["IDENTITY", "SINCE", "GIVEN"], ...rows]));
  },
});

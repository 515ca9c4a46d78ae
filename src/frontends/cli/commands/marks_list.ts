import { describeSource } from "../../../core/authority/trust/untrusted_data.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import { Marks } from "../../../platform/journal/marks.ts";
import { defineCommand } from "../command.ts";
import { JOURNAL_FLAGS, withStore } from "../running/stored_runs.ts";
import { print, table } from "../terminal.ts";

export default defineCommand({
  operands: [],
  flags: { ...JOURNAL_FLAGS },
  example: "touba marks list",
  async run(_, flags): Promise<void> {
    const marks = await withStore(flags, ({ database }) => new Marks(database).list(), () => []);
    if (marks.length === 0) return print("no identity is marked");
    const rows = marks.map(({ identity, since, source }) =>
      [identity || "(unnamed)", new Date(since).toISOString(), describeSource(source)].map(printableLine)
    );
    print(table([["IDENTITY", "SINCE", "GIVEN"], ...rows]));
  },
});

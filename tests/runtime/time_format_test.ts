import assert from "node:assert/strict";
import { parseInstant, timestamp } from "../../src/core/runtime/time.ts";

Deno.test("a timestamp is what toISOString writes, within a second and across one, forwards and back", () => {
  const { now } = Date;
  try {
    for (
      const time of [1_800_000_000_999, 1_800_000_001_000, 1_800_000_001_007, 1_800_000_001_070, 1_700_000_000_500]
    ) {
      Date.now = () => time;
      assert.equal(timestamp(), new Date(time).toISOString());
    }
  } finally {
    Date.now = now;
  }
});

Deno.test("an instant is a real day, and has its zone if it has a time", () => {
  assert.equal(parseInstant("2026-02-28T23:30:00-01:00").toJSON(), "2026-03-01T00:30:00.000Z");
  for (const text of ["2026-02-31", "2026-13-01", "2026-02-28T12:00:00", "yesterday"]) {
    assert.equal(parseInstant(text), undefined, text);
  }
});

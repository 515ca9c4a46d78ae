import type { Migration } from "./migration.ts";
import { VERSION_1 } from "./version_1.ts";
import { VERSION_2 } from "./version_2.ts";
import { VERSION_3 } from "./version_3.ts";

/** Entry N takes a journal from version N to N + 1. A released entry is never changed. */
export const MIGRATIONS: Migration[] = [VERSION_1, VERSION_2, VERSION_3];

const MIB = 1024 * 1024;

export const MAX_SOURCE_BYTES = 8 * MIB;

/** The largest AIR, configuration file or set of run inputs that is read. */
export const MAX_DOCUMENT_BYTES = 64 * MIB;

/** Levels of nesting in source, in JSON and in a value that a program builds. */
export const MAX_NESTING = 128;

/** One level of source takes up to five levels of JSON in the AIR. */
export const MAX_AIR_NESTING = 5 * MAX_NESTING;

/** What one value may hold in all, so that a few lines of doubling cannot exhaust memory. */
export const MAX_VALUE_TEXT = 64 * MIB;
export const MAX_VALUE_ITEMS = 10_000_000;

/** The most values in a JSON file that people write, such as a manifest. */
export const MAX_SETTINGS_VALUES = 1_000_000;

export const MAX_INVOCATION_DEPTH = 64;
export const MAX_WHILE_TURNS = 100;
export const MAX_FOR_TURNS = 100_000;

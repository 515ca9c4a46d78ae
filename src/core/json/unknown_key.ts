/** The part of the leak guard that is needed to keep a secret out of a message. */
export interface SecretFinder {
  find(value: unknown): string | undefined;
}

const MAX_NAME_LENGTH = 40;

/**
 * Returns `an unknown key "retires"`. The name is left out if it may be a secret pasted in the wrong spot, which is
 * when it is not made of plain words, or when `guard` recognises it.
 */
export function describeUnknown(noun: "key" | "field", name: string, guard?: SecretFinder): string {
  const isPlain = name.length <= MAX_NAME_LENGTH &&
    name.split(/[_ .$-]/).every((word) => /^[A-Za-z]*\d{0,4}$/.test(word));
  return isPlain && guard?.find(name) === undefined ? `an unknown ${noun} "${name}"` : `an unknown ${noun}`;
}

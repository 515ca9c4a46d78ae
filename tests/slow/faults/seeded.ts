export const FAULTS = Number(Deno.env.get("FAULTS") ?? 40);
export const SEED = Number(Deno.env.get("SEED") ?? 1);

/** Gives whole numbers below a bound: a linear congruential generator, with the constants of Numerical Recipes. */
export function seededRandom() {
  let state = SEED;
  return (below: number): number => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor(state / 2 ** 32 * below);
  };
}

export function pause(ms: number) {
  return new Promise((wake) => setTimeout(wake, ms));
}

/** The words of a name, in the letters that the language allows: `Crème-brûlée` gives `Creme` and `brulee`. */
function wordsOf(name: string): string[] {
  return name.normalize("NFKD").replace(/\p{M}/gu, "").match(/[A-Za-z0-9]+/g) ?? [];
}

/** A declaration's name: `ReadTextFile` for `read_text_file`. */
export function capitalised(name: string): string {
  const joined = wordsOf(name).map((word) => word[0]!.toUpperCase() + word.slice(1)).join("");
  return /^[A-Z]/.test(joined) ? joined : `Tool${joined}`;
}

/** The names of a type's fields or members, in order. A word that is legal as it stands keeps its spelling. */
export function smallNames(words: string[]): string[] {
  const isLegal = (word: string): boolean => /^[a-z_][A-Za-z0-9_]*$/.test(word);
  const taken = new Set(words.filter(isLegal));
  return words.map((word) => {
    if (isLegal(word)) return word;
    const snake = wordsOf(word.replace(/(?<=[a-z0-9])(?=[A-Z])/g, " ")).join("_").toLowerCase();
    return takeName(taken, isLegal(snake) ? snake : `_${snake}`);
  });
}

/** `wanted`, or else `wanted_2` and so on. */
export function takeName(taken: Set<string>, wanted: string): string {
  let name = wanted;
  for (let rank = 2; taken.has(name); rank++) name = `${wanted}_${rank}`;
  taken.add(name);
  return name;
}

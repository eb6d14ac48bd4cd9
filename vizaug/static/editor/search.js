// Finds steps by the words of their names, families and summaries.

const ENDINGS = /(ations?|ated?|ates|ating|ions?|ing|ness|ally|al|ly|ed|es|e|s)$/;
// What people call a thing, and the words of the names of other steps that do it.
const ALSO = { zoom: ["scale", "resiz", "affine"], mirror: ["flip"], rot: ["affine"], cutout: ["eras", "dropout"] };

// Lower case, in one spelling, with a name such as "HEStain" or "RandomRotate90" taken apart.
function wordsOf(text) {
  const apart = text.replace(/([a-z])([A-Z\d])/g, "$1 $2").replace(/([A-Z])([A-Z][a-z])/g, "$1 $2");
  const spelt = apart.toLowerCase().replaceAll("our", "or").replaceAll("is", "iz");
  return spelt.replaceAll("centre", "center").replaceAll("grey", "gray").match(/[\p{L}\d]+/gu) ?? [];
}

function stemOf(word) {
  const stem = word.replace(ENDINGS, "");
  return stem.length >= 3 ? stem : word;
}

// Whether the text reads `stem` from the start of any word, whatever the spaces: "onehot" finds "one-hot".
function reads(words, stem) {
  return words.some((_, at) => words.slice(at, at + 5).join("").startsWith(stem));
}

/** How well an entry answers a query: 0 if a word is missing, and more the more of them its name has. */
export function relevance({ name, family, summary }, query) {
  const [named, told, asked] = [name, `${family} ${summary}`, query].map(wordsOf);
  let score = 1;
  for (const stem of asked.map(stemOf)) {
    const isAkin = ALSO[stem]?.some((other) => reads(named, other));
    const own = reads(named, stem) ? 4 : reads(told, stem) ? 2 : isAkin ? 1 : 0;
    if (!own) return 0;
    score += own;
  }
  // Of equals, the one with the least else in its name.
  return asked.length ? score + 1 / (named.length + 1) + (named.join("") === asked.join("")) : score;
}

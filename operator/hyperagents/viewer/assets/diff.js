// The diff between two versions of a file. The page works it out, so that a saved one can compare any two agents.

const CONTEXT_LINES = 3;
// Past this many changed lines, the search for the fewest takes too long, and the whole middle is shown as replaced.
const MOST_EDITS = 2000;

// Myers' algorithm. Returns every line with its sign: " ", "-" or "+".
function fewestEdits(before, after) {
  const rounds = [];
  // `ends[k]` is how far into `before` the best path on diagonal k has come.
  const isInsertion = (ends, k, edits) => k === -edits || (k !== edits && ends[k - 1] < ends[k + 1]);
  let last = { 1: 0 };
  for (let edits = 0; edits <= MOST_EDITS; edits++) {
    const ends = {};
    rounds.push(last);
    for (let k = -edits; k <= edits; k += 2) {
      let x = isInsertion(last, k, edits) ? last[k + 1] : last[k - 1] + 1;
      while (x < before.length && x - k < after.length && before[x] === after[x - k]) x++;
      ends[k] = x;
      if (x < before.length || x - k < after.length) continue;
      const signed = [];
      for (; edits >= 0; edits--) {
        const inserted = isInsertion(rounds[edits], k, edits);
        const from = rounds[edits][inserted ? k + 1 : k - 1];
        while (x > from + (inserted ? 0 : 1)) signed.push(` ${before[--x]}`);
        if (edits) signed.push(inserted ? `+${after[x - k - 1]}` : `-${before[--x]}`);
        k += inserted ? 1 : -1;
      }
      return signed.reverse();
    }
    last = ends;
  }
  return [...before.map((line) => `-${line}`), ...after.map((line) => `+${line}`)];
}

function diffOf(beforeText, afterText) {
  const [before, after] = [beforeText, afterText].map((text) => text.match(/[^\n]*\n|[^\n]+/g) ?? []);
  const shorter = Math.min(before.length, after.length);
  let [start, end] = [0, 0];
  while (start < shorter && before[start] === after[start]) start++;
  while (start + end < shorter && before.at(-1 - end) === after.at(-1 - end)) end++;
  const same = (some) => some.map((line) => ` ${line}`);
  const middle = fewestEdits(before.slice(start, before.length - end), after.slice(start, after.length - end));
  const all = [...same(before.slice(0, start)), ...middle, ...same(before.slice(before.length - end))];

  const isShown = (place) => all.slice(Math.max(0, place - CONTEXT_LINES), place + CONTEXT_LINES + 1).some((line) => line[0] !== " ");
  let [text, number, wasShown] = ["", 1, false];
  all.forEach((line, place) => {
    const shown = isShown(place);
    if (shown && !wasShown) text += `@@ line ${number}\n`;
    if (shown) text += line.endsWith("\n") ? line : `${line}\n\\ No newline at end of file\n`;
    if (line[0] !== "-") number++;
    wasShown = shown;
  });
  return text;
}

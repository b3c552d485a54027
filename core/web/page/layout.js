// Lays a directed acyclic graph out in ranks, after Sugiyama. Nodes stand in the even ranks. An edge
// has a point in every rank that it passes, and the first of those is its label, so nothing overlaps.
// "Along" is the way that the edges run, and "across" is at right angles to it.

/**
 * @typedef {{rank: number, size: number, across: number, before: Slot[], after: Slot[]}} Slot
 * @typedef {{from: string, to: string}} Link
 * @typedef {{node: number, label: number, gap: number}} Sizes across
 */

const SWEEPS = 8;

/** @param {number[]} values */
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/**
 * Each node comes right after the last that it reads, and a source right before its first reader.
 * @param {string[]} names @param {Link[]} links
 */
function depths(names, links) {
  const found = new Map(names.map((name) => [name, 0]));
  const depth = (/** @type {string} */ name) => found.get(name) ?? 0;
  for (let round = 0; round < names.length; round++)
    for (const { from, to } of links) found.set(to, Math.max(depth(to), depth(from) + 1));
  for (const name of names) {
    const readers = links.filter(({ from }) => from === name).map(({ to }) => depth(to));
    if (depth(name) === 0 && readers.length) found.set(name, Math.min(...readers) - 1);
  }
  return depth;
}

/** @param {Slot[][]} ranks */
function crossings(ranks) {
  let total = 0;
  for (const rank of ranks) {
    const lines = rank.flatMap((slot) => slot.after.map((next) => [slot.across, next.across]));
    for (const [a, b] of lines) for (const [c, d] of lines) total += Number(a < c && b > d);
  }
  return total;
}

/** @param {Slot} slot @param {Slot[]} neighbours */
const pull = (slot, neighbours) => (neighbours.length ? mean(neighbours.map((one) => one.across)) : slot.across);

/**
 * Sorts each rank by where its neighbours are, forth and back, and keeps the order with the fewest crossings.
 * @param {Slot[][]} ranks
 */
function untangle(ranks) {
  const number = (/** @type {Slot[]} */ rank) => rank.forEach((slot, i) => (slot.across = (i + 0.5) / rank.length));
  let best = ranks, fewest = Infinity;
  ranks.forEach(number);
  for (let sweep = 0; sweep < SWEEPS && fewest; sweep++) {
    const side = sweep % 2 ? "after" : "before";
    for (const rank of sweep % 2 ? [...ranks].reverse() : ranks)
      number(rank.sort((a, b) => pull(a, a[side]) - pull(b, b[side])));
    const count = crossings(ranks);
    if (count < fewest) [best, fewest] = [ranks.map((rank) => [...rank]), count];
  }
  return best;
}

/** @param {Slot[]} rank @param {number} gap */
const breadthOf = (rank, gap) => rank.reduce((sum, slot) => sum + slot.size + gap, -gap);

/**
 * Moves a rank's slots as near to where they want to be as their order, their sizes and the graph's
 * breadth allow. Slots that would collide form a block, which goes to the mean of their wishes.
 * @param {Slot[]} rank @param {(slot: Slot) => number} wish @param {{gap: number, breadth: number}} room
 */
function settle(rank, wish, { gap, breadth }) {
  /** @type {number[][]} */
  const blocks = [];
  const offsets = rank.map((slot, i) => breadthOf(rank.slice(0, i + 1), gap) - slot.size / 2);
  rank.forEach((slot, i) => {
    const block = [wish(slot) - offsets[i]];
    while (blocks.length && mean(blocks[blocks.length - 1]) > mean(block)) block.push(...(blocks.pop() ?? []));
    blocks.push(block);
  });
  const slack = breadth - breadthOf(rank, gap);
  const shifts = blocks.flatMap((block) => block.map(() => Math.max(0, Math.min(slack, mean(block)))));
  rank.forEach((slot, i) => (slot.across = shifts[i] + offsets[i]));
}

/** @param {Slot[][]} ranks @param {{gap: number, breadth: number}} room */
function straighten(ranks, room) {
  for (const rank of ranks) settle(rank, () => room.breadth / 2, room);
  for (let sweep = 0; sweep < SWEEPS; sweep++)
    for (const rank of sweep % 2 ? [...ranks].reverse() : ranks)
      settle(rank, (slot) => pull(slot, [...slot.before, ...slot.after]), room);
  // What follows only one thing lines up with it, which makes chains straight.
  for (const rank of ranks) settle(rank, (slot) => pull(slot, slot.before.length ? slot.before : slot.after), room);
  // An edge that has its end to itself bends only once, where it forks off.
  const leadsAlone = (/** @type {Slot} */ slot) => slot.rank % 2 === 1 && slot.after[0].before.length === 1;
  for (const rank of ranks) settle(rank, (slot) => (leadsAlone(slot) ? slot.after[0] : slot).across, room);
}

/**
 * Gives a slot for each name, and for each link the slots from its start to its end.
 * @param {string[]} names @param {Link[]} links @param {Sizes} sizes
 */
export function layOut(names, links, sizes) {
  /** @type {Slot[][]} */
  const ranks = [];
  /** @param {number} rank @param {number} size */
  const add = (rank, size) => {
    /** @type {Slot} */
    const slot = { rank, size, across: 0, before: [], after: [] };
    (ranks[rank] ??= []).push(slot);
    return slot;
  };
  const depth = depths(names, links);
  const nodes = names.map((name) => add(2 * depth(name), sizes.node));
  const paths = links.map(({ from, to }) => {
    const start = nodes[names.indexOf(from)], end = nodes[names.indexOf(to)], path = [start];
    for (let rank = start.rank + 1; rank < end.rank; rank++) path.push(add(rank, path.length === 1 ? sizes.label : 0));
    path.push(end);
    path.slice(1).forEach((slot, i) => {
      path[i].after.push(slot);
      slot.before.push(path[i]);
    });
    return path;
  });
  const breadth = Math.max(...ranks.map((rank) => breadthOf(rank, sizes.gap)));
  straighten(untangle(ranks), { gap: sizes.gap, breadth });
  return { nodes, paths, ranks: ranks.length, breadth };
}

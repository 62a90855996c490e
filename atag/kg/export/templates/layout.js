// Gives each node an x and a y in a box of this shape, and returns the scale at which the box fits
// into width by height. Links pull, all nodes push, and labels make room for each other.
function layOut(nodes, links, width, height) {
  const zoom = Math.min(1, Math.sqrt((width * height) / areaOf(nodes)));
  nodes.forEach((node, i) => {
    const angle = i * 2.39996; // a sunflower spiral, so that the result is always the same
    node.x = 60 * Math.sqrt(i) * Math.cos(angle);
    node.y = 60 * Math.sqrt(i) * Math.sin(angle);
  });
  for (let heat = 1; heat > 0.02; heat *= 0.98) relax(nodes, links, heat);
  spread(nodes, "x", width / zoom, (node) => node.halfWidth);
  spread(nodes, "y", height / zoom, (node) => node.radius + LABEL_HEIGHT);
  for (let round = 0; round < 120; round++) {
    eachPair(nodes, separate);
    for (const node of nodes) {
      node.x = clamp(node.x, node.halfWidth, width / zoom - node.halfWidth);
      node.y = clamp(node.y, node.radius + 4, height / zoom - node.radius - LABEL_HEIGHT);
    }
  }
  return zoom;
}

const LABEL_HEIGHT = 20;
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

// The room in which every label can be read.
const areaOf = (nodes) =>
  nodes.reduce((sum, node) => sum + 4.3 * node.halfWidth * (2 * node.radius + LABEL_HEIGHT), 1);

function relax(nodes, links, heat) {
  for (const { a, b } of links) {
    const pull = (0.06 * heat) / Math.min(a.near.size, b.near.size);
    shift(a, b, (b.x - a.x) * pull, (b.y - a.y) * pull);
  }
  for (const node of nodes) {
    const gravity = (node.near.size ? 0.03 : 0.06) * heat;
    node.x *= 1 - gravity;
    node.y *= 1 - gravity;
  }
  eachPair(nodes, (a, b) => {
    const [dx, dy] = [a.x - b.x, a.y - b.y];
    const push = (260 * heat) / (dx * dx + dy * dy + 100);
    shift(a, b, dx * push, dy * push);
  });
}

// Fills the box along one axis, in the same order, but no more thinly than a few nodes need.
function spread(nodes, axis, length, margin) {
  const places = nodes.map((node) => node[axis]);
  const [least, most] = [Math.min(...places), Math.max(...places)];
  const used = Math.min(length, 210 * Math.sqrt(nodes.length));
  [...nodes].sort((a, b) => a[axis] - b[axis]).forEach((node, rank) => {
    const place = most > least ? (node[axis] - least) / (most - least) : 0.5;
    const share = (place + (2 * (rank + 0.5)) / nodes.length) / 3; // ranks open up the crowded middle
    node[axis] = (length - used) / 2 + margin(node) + share * (used - 2 * margin(node));
  });
}

function separate(a, b) {
  const [dx, dy] = [a.x - b.x, a.y - b.y];
  const across = a.halfWidth + b.halfWidth - Math.abs(dx);
  const down = a.radius + b.radius + LABEL_HEIGHT - Math.abs(dy);
  if (across <= 0 || down <= 0) return;
  if (across < down) shift(a, b, (dx < 0 ? -0.6 : 0.6) * across, 0);
  else shift(a, b, 0, (dy < 0 ? -0.6 : 0.6) * down);
}

function eachPair(nodes, visit) {
  for (let i = 0; i < nodes.length; i++) {
    for (let j = i + 1; j < nodes.length; j++) visit(nodes[i], nodes[j]);
  }
}

function shift(a, b, dx, dy) {
  a.x += dx;
  a.y += dy;
  b.x -= dx;
  b.y -= dy;
}

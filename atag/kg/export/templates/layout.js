// Gives each node an x and a y: links pull, all nodes push, and labels make room for each other.
function layOut(nodes, links) {
  nodes.forEach((node, i) => {
    const angle = i * 2.39996; // a sunflower spiral, so that the result is always the same
    node.x = 60 * Math.sqrt(i) * Math.cos(angle);
    node.y = 60 * Math.sqrt(i) * Math.sin(angle);
  });
  for (let heat = 1; heat > 0.01; heat *= 0.985) {
    for (const [a, b] of links) {
      const pull = (0.06 * heat) / Math.min(a.near.size, b.near.size);
      shift(a, b, (b.x - a.x) * pull, (b.y - a.y) * pull);
    }
    nodes.forEach((a, i) => {
      const gravity = (a.near.size ? 0.03 : 0.07) * heat;
      a.x *= 1 - gravity;
      a.y *= 1 - 1.4 * gravity;
      for (const b of nodes.slice(i + 1)) {
        const [dx, dy] = [a.x - b.x, a.y - b.y];
        const push = (260 * heat) / (dx * dx + dy * dy + 100);
        shift(a, b, dx * push, dy * push);
        const across = a.halfWidth + b.halfWidth - Math.abs(dx);
        const down = a.radius + b.radius + 24 - Math.abs(dy);
        if (heat < 0.15 && across > 0 && down > 0) {
          if (across < down) shift(a, b, (Math.sign(dx) * across) / 2, 0);
          else shift(a, b, 0, (Math.sign(dy) * down) / 2);
        }
      }
    });
  }
}

function shift(a, b, dx, dy) {
  a.x += dx;
  a.y += dy;
  b.x -= dx;
  b.y -= dy;
}

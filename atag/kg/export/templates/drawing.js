{% include "layout.js" %}

// A graph in an <svg>, with its legend. Zooming moves the nodes apart and leaves sizes alone, so
// that the labels stay readable and the legend stays true.
class Drawing {
  // A record has a name, a count, a kind and perhaps an href. An edge has the places of two
  // records as its ends, a count and perhaps an href. `unit` says what the counts count.
  constructor(svg, records, edges, unit) {
    Object.assign(this, { svg, unit, width: svg.clientWidth });
    const largest = Math.max(1, ...records.map((record) => record.count));
    const biggest = this.width < 500 || records.length > 120 ? 14 : 22;
    this.radiusOf = (count) => 4 + biggest * Math.sqrt(count / largest);
    this.widthOf = (count) => 0.6 + 6 * Math.sqrt(count / largest);
    this.nodes = records.map((record) => this.node(record));
    this.links = edges.map((edge) => this.link(edge));
    const [legend, legendHeight] = this.legend(largest);

    // A narrow picture grows downwards until its labels fit.
    const needed = clamp(areaOf(this.nodes) / this.width, 200, 1700) + legendHeight;
    svg.style.height = this.width < 640 ? `${Math.round(needed)}px` : "";
    this.height = svg.clientHeight - legendHeight;
    legend.setAttribute("transform", `translate(0 ${this.height})`);
    this.fitting = layOut(this.nodes, this.links, this.width, this.height);
    svg.replaceChildren(...[...this.links, ...this.nodes].map((part) => part.element), legend);
    this.listen();
    this.fit();
  }

  node(record) {
    const { name, count, kind, href, current } = record;
    const radius = this.radiusOf(count);
    const label = shape("text", { y: radius + 14 }, name);
    const element = shape(href ? "a" : "g",
      { class: `node ${kind}${current ? " current" : ""}`, ...(href && { href }) },
      shape("title", {}, `${name}: ${number(count)} ${this.unit}`), shape("circle", { r: radius }), label);
    const halfWidth = Math.max(radius, textWidth(name) / 2) + 5;
    const node = { record, radius, halfWidth, label, element, near: new Set() };
    element.onpointerenter = () => this.light((other) => other === node || node.near.has(other), node);
    element.onpointerleave = () => this.light(this.lit);
    return node;
  }

  link({ ends, count, href, current }) {
    const [a, b] = ends.map((place) => this.nodes[place]);
    a.near.add(b);
    b.near.add(a);
    const line = shape("line", { "stroke-width": this.widthOf(count), class: current ? "current" : "" },
      shape("title", {}, `${a.record.name} with ${b.record.name}: ${number(count)} ${this.unit}`));
    return { a, b, line, element: href ? shape("a", { href, tabindex: -1 }, line) : line };
  }

  legend(largest) {
    const top = largest < 10 ? largest : 10 ** Math.floor(Math.log10(largest));
    const samples = [...new Set([Math.ceil(top / 10), top])];
    const dot = (r, kind) => shape("circle", { cx: r, r, class: kind });
    const bar = (count) => shape("line", { x2: 22, "stroke-width": this.widthOf(count) });
    const groups = [
      [[0, `Size: ${this.unit}`], ...samples.map((n) => [2 * this.radiusOf(n), number(n), dot(this.radiusOf(n), "sample")])],
      [[0, "Width: those with both"], ...samples.map((n) => [22, number(n), bar(n)])],
      ...[...new Set(this.nodes.map((node) => node.record.kind))].map((kind) => [[10, kind, dot(5, kind)]]),
    ];
    const items = [];
    let [x, y] = [12, 8 + this.radiusOf(top)];
    for (const group of groups) {
      const widths = group.map(([room, text]) => room + textWidth(text) + 12);
      if (x > 12 && x + widths.reduce((a, b) => a + b) > this.width) [x, y] = [12, y + 12 + this.radiusOf(top)];
      group.forEach(([room, text, glyph], i) => {
        const label = shape("text", { x: room && room + 4, y: 4 }, text);
        items.push(shape("g", { transform: `translate(${x} ${y})` }, glyph ?? "", label));
        x += widths[i];
      });
      x += 6;
    }
    const height = y + 6 + this.radiusOf(top);
    return [shape("g", { class: "legend" }, shape("rect", { width: this.width, height }), ...items), height];
  }

  // Fades the nodes that do not match, until it is called without a test.
  emphasise(matches) {
    this.lit = matches && ((node) => matches(node.record));
    this.light(this.lit);
  }

  light(isLit, hub) {
    for (const node of this.nodes) node.element.classList.toggle("faint", !!isLit && !isLit(node));
    for (const { a, b, line } of this.links) line.classList.toggle("faint", !!isLit && a !== hub && b !== hub);
    this.showLabels();
  }

  fit() {
    this.view = { scale: this.fitting, x: 0, y: 0 };
    this.paint();
  }

  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const { view } = this;
    factor = clamp(view.scale * factor, this.fitting / 2, 8) / view.scale;
    this.view = { scale: view.scale * factor, x: x - (x - view.x) * factor, y: y - (y - view.y) * factor };
    this.paint();
  }

  paint() {
    const { scale, x, y } = this.view;
    for (const node of this.nodes) {
      [node.left, node.top] = [x + scale * node.x, y + scale * node.y];
      node.element.setAttribute("transform", `translate(${node.left} ${node.top})`);
    }
    for (const { a, b, line } of this.links) {
      for (const [name, value] of Object.entries({ x1: a.left, y1: a.top, x2: b.left, y2: b.top })) {
        line.setAttribute(name, value);
      }
    }
    // Until it is zoomed in, a finger scrolls the page.
    this.svg.style.touchAction = scale > this.fitting ? "none" : "pan-y pinch-zoom";
    this.showLabels();
  }

  // Of two labels that would print over each other, the commoner node's shows.
  showLabels() {
    const faint = (node) => node.element.classList.contains("faint");
    const shown = [];
    for (const node of [...this.nodes].sort((a, b) => faint(a) - faint(b) || b.record.count - a.record.count)) {
      const hidden = shown.some((other) =>
        Math.abs(node.left - other.left) < node.halfWidth + other.halfWidth - 8 &&
        Math.abs(node.top + node.radius - other.top - other.radius) < 15);
      node.label.setAttribute("visibility", hidden ? "hidden" : "visible");
      if (!hidden) shown.push(node);
    }
  }

  listen() {
    const { svg } = this;
    let last, held, dragged;
    svg.ondragstart = (event) => event.preventDefault();
    svg.onpointerdown = (event) => {
      [last, dragged] = [event, false];
      held = this.nodes.find((node) => node.element.contains(event.target));
    };
    svg.onpointermove = (event) => {
      if (!event.buttons || !last) return;
      const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
      if (!dragged && Math.hypot(dx, dy) < 5) return;
      svg.setPointerCapture(event.pointerId); // which also takes the click away from the node
      [last, dragged] = [event, true];
      const [moved, scale] = held ? [held, this.view.scale] : [this.view, 1];
      moved.x += dx / scale;
      moved.y += dy / scale;
      this.paint();
    };
    svg.onpointerup = svg.onpointercancel = () => (last = null);
    svg.onwheel = (event) => {
      if (svg.style.height && !event.ctrlKey) return; // a narrow picture scrolls with its page
      event.preventDefault();
      const { left, top } = svg.getBoundingClientRect();
      this.zoom(Math.exp(-event.deltaY / 500), event.clientX - left, event.clientY - top);
    };
  }

  // The picture as it is shown, with its style, as the address of an SVG file.
  asSvg() {
    const copy = this.svg.cloneNode(true);
    const originals = $$("*", this.svg);
    $$("*", copy).forEach((element, i) => {
      const style = getComputedStyle(originals[i]);
      for (const name of PAINT) element.style.setProperty(name, style.getPropertyValue(name));
      element.removeAttribute("href");
    });
    const size = { width: this.width, height: this.svg.clientHeight };
    const paper = shape("rect", { ...size, fill: getComputedStyle(this.svg).backgroundColor });
    const picture = shape("svg", { ...size, viewBox: `0 0 ${size.width} ${size.height}` }, paper, ...copy.children);
    return `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(picture))}`;
  }

  async asPng() {
    const image = html("img", { src: this.asSvg() });
    await image.decode();
    const canvas = html("canvas", { width: 2 * image.width, height: 2 * image.height });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    return canvas.toDataURL();
  }
}

const PAINT = "fill stroke stroke-width stroke-opacity opacity paint-order text-anchor font-family font-size font-weight".split(" ");
const ruler = Object.assign(html("canvas").getContext("2d"), { font: "12.5px system-ui, sans-serif" });
const textWidth = (text) => ruler.measureText(text).width;

const { graph, concepts, types, focus } = JSON.parse(document.getElementById("data").textContent);
const [svg, search, details] = ["svg", "input", "#details"].map((s) => document.querySelector(s));
const abnormalities = new Map(graph.abnormalities.map((node) => [node.name, node]));
const byCount = (items) => [...items].sort((a, b) => b.count - a.count);
const linkTo = (name) => ({ href: `#${encodeURIComponent(name)}` });
const number = (count) => count.toLocaleString("en");

// Children are appended as nodes or as text, so no name is ever read as markup.
const maker = (namespace) => (tag, attributes, ...children) => {
  const element = document.createElementNS(namespace, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
};
const html = maker(details.namespaceURI);
const shape = maker(svg.namespaceURI);
const row = (count, ...label) => html("tr", {}, html("td", {}, ...label), html("td", {}, number(count)));

function draw(records, edges) {
  const largest = Math.max(1, ...records.map((record) => record.count));
  const nodes = new Map(records.map((record) => {
    const radius = 6 + 20 * Math.sqrt(record.count / largest);
    const halfWidth = Math.max(radius, 3.6 * record.name.length) + 6;
    return [record, { record, radius, halfWidth, near: new Set() }];
  }));
  const links = edges.map(([a, b, count]) => [nodes.get(a), nodes.get(b), count]);
  for (const [a, b] of links) a.near.add(b), b.near.add(a);
  const all = [...nodes.values()];
  layOut(all, links);

  const lines = links.map(([a, b, count]) => shape("line", {
    x1: a.x, y1: a.y, x2: b.x, y2: b.y, "stroke-width": 0.6 + 5 * Math.sqrt(count / largest),
  }));
  const highlight = (node) => {
    all.forEach((n) => n.element.classList.toggle("faint", !!node && n !== node && !node.near.has(n)));
    lines.forEach((line, i) => line.classList.toggle("faint", !!node && !links[i].includes(node)));
  };
  for (const node of all) {
    const { name, type, count } = node.record;
    node.element = shape(type ? "g" : "a", { class: type ?? "abnormality", ...(type ? {} : linkTo(name)) },
      shape("title", {}, `${name}: ${number(count)} studies`),
      shape("circle", { cx: node.x, cy: node.y, r: node.radius }),
      shape("text", { x: node.x, y: node.y + node.radius + 14 }, name));
    node.element.onpointerenter = () => highlight(node);
    node.element.onpointerleave = () => highlight(null);
  }
  svg.replaceChildren(...lines, ...all.map((node) => node.element));
  const { x, y, width, height } = svg.getBBox();
  const margin = Math.max(30, (600 - width) / 2);
  svg.setAttribute("viewBox", [x - margin, y - 30, width + 2 * margin, height + 60].join(" "));
}

function listMatches() {
  const matches = (node) => node.name.toLowerCase().includes(search.value.trim().toLowerCase());
  const found = graph.abnormalities.filter((node) => matches(node) || node.attributes.some(matches));
  details.replaceChildren(
    html("p", {}, `${found.length} abnormalities, with their numbers of studies. Click one to open it.`),
    html("table", {}, ...byCount(found).map((n) => row(n.count, html("a", linkTo(n.name), n.name)))));
}

function showWhole() {
  const ends = (edge) => [abnormalities.get(edge.source), abnormalities.get(edge.target), edge.count];
  draw(graph.abnormalities, graph.edges.map(ends));
  listMatches();
}

function showOne(node) {
  const attributes = new Map(node.attributes.map((attribute) => [attribute.name, attribute]));
  const neighbours = byCount(graph.edges)
    .filter((edge) => edge.source === node.name || edge.target === node.name)
    .map((edge) => [abnormalities.get(edge.source === node.name ? edge.target : edge.source), edge]);
  draw([node, ...node.attributes, ...neighbours.map(([other]) => other)], [
    ...node.attributes.map((attribute) => [node, attribute, attribute.count]),
    ...node.edges.map((edge) => [attributes.get(edge.source), attributes.get(edge.target), edge.count]),
    ...neighbours.map(([other, edge]) => [node, other, edge.count]),
  ]);

  const { parents = [], definition } = concepts[node.concept] ?? {};
  const facts = [
    `Present in ${number(node.count)} studies, uncertain in ${number(node.uncertain)}.`,
    node.includes.length && `Includes ${node.includes.join(", ")}.`,
    node.concept.startsWith("local:") ? "A local concept: RadLex lacks it." : `RadLex ${node.concept}.`,
    ...parents.map((id) => `Is a: ${concepts[id].name} (${id}).`),
    definition,
  ];
  const section = (title, kind, rows) =>
    rows.length ? [html("h3", { class: kind }, title), html("table", {}, ...rows)] : [];
  details.replaceChildren(
    html("h2", {}, node.name),
    html("a", { href: "#" }, "Back to the whole graph"),
    ...facts.filter(Boolean).map((fact) => html("p", {}, fact)),
    ...types.flatMap((type) => section(type, type,
      byCount(node.attributes).filter((b) => b.type === type).map((b) => row(b.count, b.name)))),
    ...section("edges", "abnormality", neighbours.map(([{ name }, edge]) =>
      row(edge.count, html("a", linkTo(name), name), html("small", {}, edge.reasons.join(", "))))));
}

function route() {
  const node = abnormalities.get(decodeURIComponent(location.hash.slice(1)));
  node ? showOne(node) : showWhole();
}

svg.onpointermove = (event) => {
  if (!event.buttons) return;
  svg.viewBox.baseVal.x -= event.movementX / svg.getScreenCTM().a;
  svg.viewBox.baseVal.y -= event.movementY / svg.getScreenCTM().a;
};
svg.onwheel = (event) => {
  event.preventDefault();
  const box = svg.viewBox.baseVal;
  const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  const scale = Math.exp(event.deltaY / 500);
  Object.assign(box, {
    x: at.x - (at.x - box.x) * scale, y: at.y - (at.y - box.y) * scale,
    width: box.width * scale, height: box.height * scale,
  });
};
search.oninput = listMatches;
window.onhashchange = route;
if (focus && !location.hash) history.replaceState(null, "", linkTo(focus).href);
route();

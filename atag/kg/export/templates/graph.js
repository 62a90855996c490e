const { graph, concepts, synonyms, types, unit, focus } = JSON.parse($("#data").textContent);
const [svg, search, details] = [$("svg"), $("input"), $("#details")];
const abnormalities = new Map(graph.abnormalities.map((node) => [node.name, node]));
const byCount = (items) => [...items].sort((a, b) => b.count - a.count);
const addressOf = (name) => `#${encodeURIComponent(name)}`;
const linkTo = (name) => html("a", { href: addressOf(name) }, name);
const row = (count, ...label) =>
  html("tr", {}, html("td", {}, ...label), html("td", { class: "number" }, number(count)));
let drawing, open;

function draw(nodes, edges) {
  const records = nodes.map(({ name, count, type }, place) => ({
    name, count, kind: type ?? "abnormality", href: !type && addressOf(name), current: open && !place,
  }));
  const ends = (...pair) => pair.map((node) => nodes.indexOf(node));
  drawing = new Drawing(svg, records, edges.map(([a, b, count]) => ({ ends: ends(a, b), count })), unit);
}

// Without case, punctuation, British spelling and plurals.
const words = (text) => text.toLowerCase().replace(/[ao]e/g, "e").split(/[^\p{L}\p{N}]+/u)
  .filter(Boolean).map((word) => word.replace(/(?<=...)(ies|[ei]?s)$/, ""));

// The name, synonym or attribute of an abnormality that has all the typed words, if one has.
function matchOf(node, typed) {
  const phrases = [node, ...node.attributes].flatMap(({ name, includes }) =>
    [name, ...includes].flatMap((each) => [each, ...(Object.hasOwn(synonyms, each) ? synonyms[each] : [])]));
  return phrases.find((phrase) => typed.every((part) => words(phrase).some((word) => word.includes(part))));
}

function listMatches() {
  const typed = words(search.value);
  const matches = new Map(graph.abnormalities.map((node) => [node.name, matchOf(node, typed)]));
  const found = graph.abnormalities.filter((node) => matches.get(node.name));
  const because = ({ name }) => (matches.get(name) === name ? "" : html("small", {}, matches.get(name)));
  document.body.classList.toggle("searching", typed.length > 0);
  drawing.emphasise(typed.length ? (record) => matches.get(record.name) : null);
  details.replaceChildren(
    html("p", { class: "quiet" }, found.length
      ? `${counted(found.length, "abnormality", "abnormalities")}, with the number of ${unit} that have each.`
      : "No abnormality matches. The reports may still have it, too seldom for the graph."),
    html("table", {}, ...byCount(found).map((node) => row(node.count, linkTo(node.name), because(node)))));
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
  search.value = "";
  document.body.classList.remove("searching");
  draw([node, ...node.attributes, ...neighbours.map(([other]) => other)], [
    ...node.attributes.map((attribute) => [node, attribute, attribute.count]),
    ...node.edges.map((edge) => [attributes.get(edge.source), attributes.get(edge.target), edge.count]),
    ...neighbours.map(([other, edge]) => [node, other, edge.count]),
  ]);

  const { parents = [], definition } = concepts[node.concept] ?? {};
  const facts = [
    `Present in ${number(node.count)} ${unit}${node.uncertain === null ? "" : `, uncertain in ${number(node.uncertain)}`}.`,
    node.includes.length && `Includes ${node.includes.join(", ")}.`,
    node.concept.startsWith("local:") ? "A local concept: RadLex lacks it." : `RadLex ${node.concept}.`,
    ...parents.map((id) => `Is a: ${concepts[id].name} (${id}).`),
    definition,
  ];
  const section = (title, kind, rows) =>
    rows.length ? [html("h3", { class: kind }, title), html("table", {}, ...rows)] : [];
  details.replaceChildren(
    html("a", { href: "#" }, "← The whole graph"),
    html("h2", {}, node.name),
    ...facts.filter(Boolean).map((fact) => html("p", {}, fact)),
    ...types.flatMap((type) => section(type, type,
      byCount(node.attributes).filter((b) => b.type === type).map((b) => row(b.count, b.name)))),
    ...section("edges", "abnormality", neighbours.map(([{ name }, edge]) =>
      row(edge.count, linkTo(name), html("small", {}, edge.reasons.join(", "))))));
}

function route() {
  open = abnormalities.get(decodeURIComponent(location.hash.slice(1)));
  open ? showOne(open) : showWhole();
}

search.oninput = () => {
  if (!open) return listMatches();
  history.pushState(null, "", "#");
  route();
};
search.onkeydown = (event) => event.key === "Enter" && $("a", details)?.click();
$("#zoom-in").onclick = () => drawing.zoom(1.4);
$("#zoom-out").onclick = () => drawing.zoom(1 / 1.4);
$("#fit").onclick = () => drawing.fit();
$("#save-svg").onclick = () => download(`${open?.name ?? graph.name}.svg`, drawing.asSvg());
$("#save-png").onclick = async () => download(`${open?.name ?? graph.name}.png`, await drawing.asPng());
window.onhashchange = route;
window.onresize = () => svg.clientWidth !== drawing.width && route();
if (focus && !location.hash) history.replaceState(null, "", addressOf(focus));
route();

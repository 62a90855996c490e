const shown = JSON.parse(document.getElementById("data").textContent);
const $ = (id) => document.getElementById(id);
const percent = (share) => (share < 0.005 ? "<1%" : share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`);
let study;

// Children that are strings become text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const currentDraft = () => study.drafts[$("sensitivity").value];
const asserts = (sentence) => sentence.findings.some((finding) => finding.status === "asserted");
const sections = (draft) => Map.groupBy(draft.sentences, (sentence) => sentence.section);

function showStudy(next) {
  study = next;
  Object.assign($("sensitivity"), {
    max: study.drafts.length - 1,
    value: study.drafts.findIndex((draft) => draft.sensitivity === study.sensitivity),
    disabled: study.drafts.length === 1,
  });
  const draft = currentDraft();
  $("study").textContent = draft.id;
  $("views").replaceChildren(...Object.entries(study.previews).map(figure));
  $("notes").replaceChildren(...[...draft.refused, ...draft.notes].map((note) => element("li", {}, note)));
  document.querySelector("main").hidden = false;
  showDraft();
}

function figure([view, src]) {
  const image = element("img", { src, alt: `The ${view} view` });
  const map = element("canvas", { id: `${view}-map` });
  const made = element("figure", {}, image, map, element("figcaption", {}, view));
  image.onload = () => made.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
  return made;
}

function showDraft() {
  const draft = currentDraft();
  $("step").textContent = draft.sensitivity.replace("-", " ");
  $("copy").textContent = "Copy draft";
  $("report").replaceChildren(
    ...[...sections(draft)].flatMap(([section, sentences]) => [
      element("h2", {}, section),
      element("p", {}, ...sentences.flatMap((sentence) => [sentenceButton(sentence), " "])),
    ]),
  );
  const ranked = draft.findings.toSorted((a, b) => b.probability - a.probability);
  $("findings").replaceChildren(...ranked.map((f) => findingRow("div", f, f.reported ? "asserted" : "")));
  showEvidence([]);
  const first = (kind) => $("report").querySelector(kind);
  (first(".asserted") ?? first(".denied") ?? first(".sentence"))?.click();
}

// A span, since a button would not wrap with the text around it.
function sentenceButton(sentence) {
  const kind = asserts(sentence) ? "asserted" : sentence.findings.length ? "denied" : "";
  const button = element("span", { className: `sentence ${kind}`, role: "button", tabIndex: 0 }, sentence.text);
  button.onclick = () => {
    press($("report"), button);
    showEvidence(sentence.findings);
  };
  button.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    button.click();
  };
  return button;
}

function press(group, chosen) {
  for (const button of group.querySelectorAll("button, [role=button]")) button.ariaPressed = button === chosen;
}

function findingRow(tag, { abnormality, concept, probability }, status) {
  const origin = concept.startsWith("local:") ? `${concept}, not in RadLex` : `RadLex ${concept}`;
  const bar = element("span", { className: "bar" });
  bar.style.setProperty("--share", probability);
  return element(
    tag,
    { className: `finding ${status}` },
    element("span", {}, abnormality, element("small", {}, origin)),
    element("span", { className: "status" }, { asserted: "reported", denied: "denied" }[status] ?? ""),
    bar,
    element("b", {}, percent(probability)),
  );
}

function showEvidence(findings) {
  const rows = findings.map((finding) => {
    const row = findingRow("button", finding, finding.status);
    row.onclick = () => {
      press($("evidence"), row);
      showMaps(finding);
    };
    return row;
  });
  const none = element("p", { className: "quiet" }, "It speaks of no finding in the model's graph.");
  $("evidence").replaceChildren(...(rows.length ? rows : [none]));
  if (rows.length) rows[0].click();
  else showMaps({ attention: {} });
}

// One pixel to a cell: the browser smooths it as it stretches the canvas over the image.
function showMaps({ abnormality, attention }) {
  const peak = Math.max(...Object.values(attention).flat(2));
  for (const view of Object.keys(study.previews)) {
    const rows = attention[view] ?? [[]];
    const canvas = Object.assign($(`${view}-map`), { width: rows.length, height: rows.length });
    const context = canvas.getContext("2d");
    rows.forEach((row, y) =>
      row.forEach((weight, x) => {
        context.fillStyle = `hsl(${(30 * weight) / peak} 100% 52% / ${weight / peak})`;
        context.fillRect(x, y, 1, 1);
      }),
    );
  }
  $("legend").textContent = peak > 0 ? `Where the model looked for: ${abnormality}` : "";
}

async function copyDraft() {
  const draft = currentDraft();
  const lines = [...sections(draft)].map(
    ([section, sentences]) => `${section.toUpperCase()}: ${sentences.map(({ text }) => text).join(" ")}`,
  );
  await navigator.clipboard.writeText([...lines, "", draft.notice].join("\n"));
  $("copy").textContent = "Copied";
}

$("sensitivity").oninput = showDraft;
$("opacity").oninput = () => $("views").style.setProperty("--opacity", $("opacity").value);
$("copy").onclick = () => copyDraft().catch(() => ($("copy").textContent = "The browser forbids copying"));
if (shown) showStudy(shown);


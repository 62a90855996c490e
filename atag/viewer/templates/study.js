const GRADES = ["stated", "probable", "possible", "not excluded", "denied", "not assessed"];
const percent = (share) => (share < 0.005 ? "<1%" : share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`);
const graded = (certainty) => (certainty ? { "data-grade": certainty } : {});

let study;
let selected; // what the reader chose: it outlasts a step that does not speak of it

const currentDraft = () => study.drafts[$("#sensitivity").value];
const findingNamed = (name) => currentDraft().findings.find(({ abnormality }) => abnormality === name);
const sections = (draft) => [...Map.groupBy(draft.sentences, (sentence) => sentence.section)];
const stepName = ({ sensitivity, wording }) =>
  `Sensitivity: ${sensitivity.replace("-", " ")}.${wording === "plain" ? " Plain wording, without hedges." : ""}`;

function showStudy(next) {
  study = next;
  Object.assign($("#sensitivity"), {
    max: study.drafts.length - 1,
    value: study.drafts.findIndex((draft) => draft.sensitivity === study.sensitivity),
    disabled: study.drafts.length === 1,
  });
  const { id, refused, unused, notes, sentences } = currentDraft();
  const items = (texts) => texts.map((text) => html("li", {}, text));
  $("#study").textContent = id;
  $("#unused").replaceChildren(...items([...refused, ...unused]));
  $("#notes").replaceChildren(...items(notes.filter((note) => !unused.includes(note))));
  $("details").open = false;
  $("main").hidden = false;
  showImages();
  const rank = ({ certainty }) => (certainty ? GRADES.indexOf(certainty) : GRADES.length);
  const [surest] = sentences.toSorted((a, b) => rank(a) - rank(b));
  selected = { sentence: surest, finding: surest?.findings[0] };
  showDraft();
  $("#scroller").scrollTop = 0;
}

function showDraft() {
  const draft = currentDraft();
  $("#step").textContent = stepName(draft);
  $("#copy").textContent = "Copy draft";
  $("#report").replaceChildren(
    ...sections(draft).flatMap(([section, sentences]) => [
      html("h2", {}, section),
      html("p", {}, ...sentences.flatMap((sentence) => [sentenceButton(sentence), " "])),
    ]),
  );
  const used = GRADES.filter((grade) => draft.sentences.some(({ certainty }) => certainty === grade));
  $("#key").replaceChildren(used.length ? html("small", {}, "Key:") : "", ...used.map((grade) => html("span", graded(grade), grade)));
  const ranked = draft.findings.toSorted((a, b) => b.probability - a.probability);
  $("#findings").replaceChildren(...ranked.map((finding) => findingRow("div", finding)));
  showEvidence();
}

// A span, since a button would not wrap with the text around it.
function sentenceButton(sentence) {
  const attributes = { class: "sentence", role: "button", tabindex: 0, title: sentence.certainty ?? "" };
  const button = html("span", { ...attributes, ...graded(sentence.certainty) }, sentence.text);
  button.sentence = sentence;
  button.onclick = () => {
    selected = { sentence, finding: sentence.findings[0] };
    showEvidence();
    button.scrollIntoView({ block: "nearest" }); // the evidence may have taken its place
  };
  button.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    button.click();
  };
  return button;
}

// The selected sentence, or at another step the one that speaks of the selected finding.
function selectedSentence() {
  const { sentence, finding } = selected;
  const { sentences } = currentDraft();
  if (sentences.includes(sentence)) return sentence;
  const matches = sentences.filter(({ text, certainty, findings }) =>
    finding
      ? findings.some(({ abnormality }) => abnormality === finding.abnormality)
      : text === sentence?.text || (certainty === "not assessed" && certainty === sentence?.certainty),
  );
  return matches.find(({ section }) => section === sentence.section) ?? matches[0];
}

function showEvidence() {
  const sentence = selectedSentence();
  for (const button of $$(".sentence")) button.ariaPressed = button.sentence === sentence;
  const findings = sentence?.findings ?? (selected.finding ? [selected.finding] : []);
  const rows = findings.map((evidence) => {
    const row = findingRow("button", findingNamed(evidence.abnormality));
    row.ariaPressed = evidence.abnormality === selected.finding.abnormality;
    row.onclick = () => {
      selected.finding = evidence;
      for (const other of rows) other.ariaPressed = other === row;
      showMap();
    };
    return row;
  });
  const remark = !sentence
    ? "At this step the draft does not speak of it."
    : sentence.certainty === "not assessed"
      ? "The model cannot judge these, so it neither reports nor denies them."
      : !rows.length && "It speaks of no finding in the model's graph.";
  $("#evidence").replaceChildren(...rows, remark ? html("p", { class: "quiet" }, remark) : "");
  $("#evidence").scrollTop = 0;
  $("#evidence [aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
  showMap();
}

function findingRow(tag, { abnormality, concept, probability, certainty }) {
  const origin = concept.startsWith("local:") ? "Not in RadLex" : `RadLex ${concept}`;
  return html(
    tag,
    { class: "finding", ...graded(certainty) },
    html("span", {}, abnormality, html("small", {}, origin)),
    html("span", { class: "grade" }, certainty ?? ""),
    html("span", { class: "bar", style: `--share: ${probability}` }),
    html("b", {}, percent(probability)),
  );
}

async function copyDraft() {
  const draft = currentDraft();
  const lines = sections(draft).map(
    ([section, sentences]) => `${section.toUpperCase()}: ${sentences.map(({ text }) => text).join(" ")}`,
  );
  await navigator.clipboard.writeText([...lines, "", stepName(draft), draft.notice].join("\n"));
  $("#copy").textContent = "Copied";
}

$("#sensitivity").oninput = showDraft;
$("#copy").onclick = () => copyDraft().catch(() => ($("#copy").textContent = "The browser forbids copying"));

const AT_ONCE = 100;
const studies = $$("#studies > article").map((element) => ({
  element,
  answers: $$(".answer", element).map(({ dataset }) => ({
    verdicts: Object.entries(JSON.parse(dataset.verdicts)),
    scores: JSON.parse(dataset.scores),
  })),
}));
let matching = [];
let limit = AT_ONCE;

function show() {
  $("#studies").replaceChildren(...matching.slice(0, limit).map((study) => study.element));
  $("#more").hidden = matching.length <= limit;
  const first = matching.length > limit ? `, of which the first ${number(limit)} are shown` : "";
  $("#shown").value = `${number(matching.length)} of ${counted(studies.length, "report")}${first}.`;
}

watchForm($("#filter"), ({ system, finding, verdict, order }) => {
  const answersOf = (study) => (system ? [study.answers[system]] : study.answers);
  const fits = ([name, given]) => (!finding || name === finding) && (!verdict || given === verdict);
  const better = Number($("[name=order] :checked").dataset.better);
  // The higher, the worse. A report without the score goes last.
  const badness = ({ verdicts, scores }) => {
    if (order === "errors") return verdicts.filter(([, given]) => given !== "agreed").length;
    return order === "file" || scores[order] === null ? -Number.MAX_VALUE : -better * scores[order];
  };
  matching = studies
    .filter((study) => !(finding || verdict) || answersOf(study).some((a) => a.verdicts.some(fits)))
    .map((study) => ({ ...study, worst: Math.max(...answersOf(study).map(badness)) }))
    .sort((one, other) => other.worst - one.worst);
  limit = AT_ONCE;
  show();
});

$("#more").addEventListener("click", () => {
  const next = matching[limit].element;
  limit += AT_ONCE;
  show();
  next.tabIndex = -1;
  next.focus();
});

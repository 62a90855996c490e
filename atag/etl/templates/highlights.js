const PAGE = 25;
const cards = $$("template").map((template) => template.content);
const reports = JSON.parse($("#index").textContent).map((report, i) => ({
  ...report, card: cards[i], words: `${report.id} ${$(".text", cards[i]).textContent}`.toLowerCase(),
}));
const form = $("#filter");
let found;

function filter({ finding, status, attribute, words, unread }) {
  const fits = ([name, said, attributes]) =>
    (!finding || name === finding) && (!status || said === status) && (!attribute || attributes.includes(attribute));
  found = reports.filter((report) =>
    (!unread || report.unread) && report.words.includes(words.trim().toLowerCase()) &&
    (!(finding || status || attribute) || report.findings.some(fits)));
  $("#count").textContent = `${number(found.length)} of ${counted(reports.length, "report")}`;
  $("#copy").textContent = "Copy their ids";
  showPage(0);
}

function showPage(first) {
  const shown = found.slice(first, first + PAGE);
  $("#reports").replaceChildren(...shown.map((report) => report.card.cloneNode(true)));
  $("#place").textContent = `${number(first + 1)} to ${number(first + shown.length)}`;
  $("nav").hidden = found.length <= PAGE;
  for (const [button, start] of [[$("#previous"), first - PAGE], [$("#next"), first + PAGE]]) {
    button.disabled = start < 0 || start >= found.length;
    button.onclick = () => (showPage(start), form.scrollIntoView());
  }
}

const attributes = new Set(reports.flatMap((report) => report.findings.flatMap((finding) => finding[2])));
form.elements.attribute.append(...[...attributes].sort().map((name) => html("option", {}, name)));
const update = watchForm(form, filter);

$("#counts").onclick = ({ target }) => {
  if (!target.matches("button")) return;
  form.reset();
  form.elements.finding.value = target.closest("tr").dataset.finding;
  form.elements.status.value = target.value;
  update();
};
$("#copy").onclick = async ({ target }) => {
  await navigator.clipboard.writeText(found.map((report) => report.id).join("\n"));
  target.textContent = `Copied ${counted(found.length, "id")}`;
};

// The findings of one study. Only what was changed is sent, so two reviewers' changes add up.
class Editor {
  constructor(form) {
    this.original = JSON.parse(form.dataset.findings);
    this.rows = new Map();
    for (const finding of this.original) this.addRow(finding);
    $("#add").onclick = () => {
      const { start, end, words } = selectedWords();
      const row = this.addRow({ abnormality: words, status: "present", attributes: [], start, end });
      const name = $("[data-field=abnormality]", row);
      name.select();
      name.oninput();
    };
  }

  addRow(finding) {
    const row = $("#row").content.firstElementChild.cloneNode(true);
    const fields = Object.fromEntries($$("[data-field]", row).map((field) => [field.dataset.field, field]));
    const values = () => JSON.stringify(Object.values(fields).map((field) => field.value));
    for (const [name, field] of Object.entries(fields)) field.value = [finding[name] ?? []].flat().join(", ");
    const untouched = values();
    this.rows.set(row, () => (values() === untouched ? finding : {
      ...finding,
      status: fields.status.value,
      abnormality: fields.abnormality.value,
      attributes: fields.attributes.value.split(",").map((name) => name.trim()).filter(Boolean),
      size_mm: fields.size_mm.value ? Number(fields.size_mm.value) : null,
      tip: fields.tip.value.trim() || null,
    }));

    $(".tip", row).hidden = !finding.tip && finding.malpositioned == null; // only devices have one
    const colour = () => (row.className = `finding ${fields.status.value}`);
    colour();
    fields.status.onchange = colour;
    row.onpointerenter = () => pointAt(finding);
    row.addEventListener("focusin", () => pointAt(finding));
    $("button", row).onclick = () => {
      this.rows.delete(row);
      row.remove();
      $("#add").focus();
    };
    for (const input of $$("[data-completes]", row)) complete(input, () => ({ of: input.dataset.completes }));
    $("#rows").append(row);
    return row;
  }

  changes() {
    const now = [...this.rows.values()].map((read) => read());
    return {
      add: now.filter((finding) => !this.original.includes(finding)),
      remove: this.original.filter((finding) => !now.includes(finding)),
    };
  }

  get unsaved() {
    return Object.values(this.changes()).some((findings) => findings.length);
  }
}

// Python counts code points, and JavaScript UTF-16 units.
const codePoints = (text) => [...text].length;

function selectedWords() {
  const [report, selection] = [$("#report"), getSelection()];
  const range = selection.rangeCount && selection.getRangeAt(0);
  if (!report || !range || !report.contains(range.commonAncestorContainer)) return { start: 0, end: 0, words: "" };
  const before = new Range();
  before.setStart(report, 0);
  before.setEnd(range.startContainer, range.startOffset);
  const start = codePoints(before.toString());
  return { start, end: start + codePoints(range.toString()), words: range.toString().trim().replace(/\s+/g, " ") };
}

// Lights a finding's words in the report, where the browser can.
function pointAt({ start, end }) {
  const ranges = [];
  let at = 0;
  for (const piece of $("#report").childNodes) {
    if (start <= at && at < end) ranges.push(new Range()), ranges.at(-1).selectNodeContents(piece);
    at += codePoints(piece.textContent);
  }
  CSS.highlights?.set("finding", new Highlight(...ranges));
}

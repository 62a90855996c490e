const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
const number = (count) => count.toLocaleString("en");
const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

// Children are appended as nodes or as text, so no name is ever read as markup.
const elementMaker = (namespace) => (tag, attributes = {}, ...children) => {
  const element = document.createElementNS(namespace, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
};
const html = elementMaker("http://www.w3.org/1999/xhtml");
const shape = elementMaker("http://www.w3.org/2000/svg");

// Calls `apply` with a form's values, now and after each change. The values are kept in the
// history entry, so that the form and the page still agree after Back or a reload.
function watchForm(form, apply) {
  const fields = [...form.elements].filter((field) => field.matches("input[name], select[name]"));
  const property = (field) => (field.type === "checkbox" ? "checked" : "value");
  const update = () => {
    const values = Object.fromEntries(fields.map((field) => [field.name, field[property(field)]]));
    history.replaceState({ ...history.state, [form.id]: values }, "");
    apply(values);
  };
  const kept = history.state?.[form.id];
  if (kept) for (const field of fields) field[property(field)] = kept[field.name];
  form.autocomplete = "off";
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", update);
  form.addEventListener("reset", () => setTimeout(update));
  window.addEventListener("hashchange", update);
  update();
  return update;
}

function download(name, href) {
  html("a", { download: name, href }).click();
}

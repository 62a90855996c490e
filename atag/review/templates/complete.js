// Makes an input a combobox. `context` gives the query's other parameters, and `chosen` is told
// each choice. In a `data-list` input, it completes the name after the last comma.
function complete(input, context, chosen = () => {}) {
  const list = html("ul", { role: "listbox", id: `names-${++comboboxes}`, tabindex: -1 });
  const inline = "inline" in input.dataset;
  const start = () => ("list" in input.dataset ? input.value.lastIndexOf(",") + 1 : 0);
  let [choices, active, asked] = [[], 0, null];

  const activate = (place) => {
    active = place;
    [...list.children].forEach((option, i) => option.setAttribute("aria-selected", i === active));
    input.setAttribute("aria-activedescendant", list.children[active]?.id ?? "");
    list.children[active]?.scrollIntoView({ block: "nearest" });
  };
  const offer = (offered) => {
    choices = offered;
    list.replaceChildren(...choices.map(({ name, hint }, i) =>
      html("li", { role: "option", id: `${list.id}-${i}` }, html("span", {}, name), html("small", {}, hint))));
    input.setAttribute("aria-expanded", choices.length > 0);
    activate(0);
  };
  const close = () => ((asked = null), offer([]));
  const choose = ({ value }) => {
    input.value = `${input.value.slice(0, start())} ${value}`.trim();
    close();
    chosen(value);
  };
  const ask = async () => {
    const typed = input.value.slice(start()).trim();
    if (!typed && !inline) return close();
    const mine = (asked = post("names", { ...context(), typed }));
    const offered = await mine.catch(() => []);
    if (asked === mine) offer(offered);
  };

  input.oninput = ask;
  input.onblur = inline ? null : close;
  input.onkeydown = async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && choices.length) activate((active + step + choices.length) % choices.length);
    else if (event.key === "Escape" && choices.length && !inline) close();
    else if (event.key === "Enter" && asked) {
      // A quick typist's Enter waits for the names that match all that was typed.
      asked.then(() => setTimeout(() => (choices[active] ? choose(choices[active]) : close())));
    } else return;
    event.preventDefault();
    event.stopPropagation();
  };
  list.onmousedown = (event) => event.preventDefault(); // the input keeps the focus
  list.onclick = (event) => {
    event.preventDefault();
    const place = [...list.children].indexOf(event.target.closest("li"));
    if (place >= 0) choose(choices[place]);
  };
  const roles = { role: "combobox", autocomplete: "off", "aria-controls": list.id, "aria-expanded": false };
  for (const [name, value] of Object.entries(roles)) input.setAttribute(name, value);
  const wrapper = html("div", { class: "completing" });
  input.replaceWith(wrapper);
  wrapper.append(input, list);
  return () => (close(), ask());
}

let comboboxes = 0;

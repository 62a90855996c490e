// The server renders each view. This swaps it in, posts its forms, and binds its keys.
const NAME_COOKIE = "atag_reviewer"; // a cookie, since storage is lost when the port changes
const undos = [];
let editor, saving, loading;

const reviewer = () => decodeURIComponent(document.cookie.match(`${NAME_COOKIE}=([^;]*)`)?.[1] ?? "");
const valuesOf = (form, submitter) => Object.fromEntries(new FormData(form, submitter));

async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The server does not answer. Start atag-kg review again, and open its new link.");
  });
  if (response.ok || !response.headers.get("content-type").includes("json")) return response;
  throw new Error((await response.json()).error);
}

async function post(action, fields) {
  const body = JSON.stringify({ graph: $("#view").dataset.graph, who: reviewer(), ...fields });
  return (await request(action, { method: "POST", body })).json();
}

async function go(address, { remember = true } = {}) {
  if (editor?.unsaved && !confirm("Leave without saving your changes to this study?")) return;
  const mine = (loading = request(address).then((response) => response.text()));
  document.body.classList.add("busy");
  try {
    const page = new DOMParser().parseFromString(await mine, "text/html");
    if (loading !== mine) return;
    const moved = new URL(address, location).href !== location.href;
    if (remember && moved) history.pushState(null, "", address);
    show(page, moved);
  } catch (error) {
    complain(error);
  } finally {
    if (loading === mine) (loading = null), document.body.classList.remove("busy");
  }
}

function show(page, moved) {
  const [focused, scrolled] = [document.activeElement, $("#items")?.scrollTop];
  const typed = focused.closest("form:not([method])") && focused.id && [focused.id, focused.value];
  document.title = page.title;
  $("#view").replaceWith($("#view", page));
  if (scrolled) $("#items")?.scrollTo(0, scrolled);
  if (moved) scrollTo(0, 0);
  mount();
  const field = typed && document.getElementById(typed[0]);
  if (field) Object.assign(field, { value: "" }, { value: typed[1] }).focus();
  else $("h1")?.focus({ preventScroll: true });
}

// Sets up the view that is on the page.
function mount() {
  $("#who").textContent = reviewer() || "Sign in";
  $("h1")?.setAttribute("tabindex", -1);
  const [items, current] = [$("#items"), $("#items [aria-current]")];
  if (current) {
    const top = current.offsetTop - items.offsetTop;
    items.scrollTop = clamp(items.scrollTop, top + 2 * current.offsetHeight - items.clientHeight, top);
  }
  for (const time of $$("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
  for (const input of $$(".filters [data-completes]")) {
    complete(input, () => ({ of: input.dataset.completes }), () => input.form.requestSubmit());
  }
  const meaning = $("#term [name=concept]");
  if (meaning) complete(meaning, () => ({ of: meaning.form.elements.kind.value }));
  if ($("#picker")) mountPicker($("#decide"), $("#picker"));
  editor = $("#editor") && new Editor($("#editor"));
  draw();
}

function draw() {
  const svg = $("[data-picture]");
  if (!svg) return;
  const { nodes, edges, unit } = JSON.parse(svg.dataset.picture);
  new Drawing(svg, nodes, edges, unit);
}

function mountPicker(form, dialog) {
  let verb;
  const input = $("input", dialog);
  const suggest = complete(input, () => ({ ...valuesOf(form), of: verb }), (other) => {
    dialog.close();
    save("decide", { ...valuesOf(form), verb, other }, verb === "link" ? null : form.dataset.next);
  });
  for (const button of $$("[data-picks]")) {
    button.onclick = () => {
      [verb, input.value, $("h2", dialog).textContent] = [button.value, "", button.dataset.picks];
      dialog.showModal();
      suggest();
    };
  }
}

// Until the next view is up, a second key press would decide about something unseen.
async function save(action, fields, next) {
  if (saving || loading) return;
  if (!reviewer()) return $("#sign").showModal();
  saving = true;
  document.body.classList.add("busy");
  try {
    const { message, undo } = await post(action, fields);
    if (action === "review") editor = null;
    if (undo) undos.push({ ...undo, next: $("[data-here]")?.dataset.here ?? location.href });
    await go(next ?? location.href);
    say(message);
  } catch (error) {
    complain(error);
  } finally {
    saving = false;
    document.body.classList.remove("busy");
  }
}

function say(message, kind = "") {
  const undo = html("button", { "data-key": "u", "aria-keyshortcuts": "u" }, "Undo", html("kbd", { "aria-hidden": true }, "U"));
  undo.onclick = () => {
    if (saving || loading) return;
    const { action, fields, next } = undos.pop();
    save(action, fields, next);
  };
  const close = html("button", { "aria-label": "Dismiss" }, "✕");
  close.onclick = () => $("#toast").replaceChildren();
  $("#toast").className = kind;
  $("#toast").replaceChildren(html("span", {}, message), undos.length && !kind ? undo : "", close);
}

function complain({ message }) {
  const form = $("dialog[open] form");
  if (!form) return say(message, "bad");
  $("[role=alert]", form)?.remove();
  form.append(html("p", { class: "notice bad", role: "alert" }, message));
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const values = valuesOf(form, submitter);
  if (form.method === "dialog") {
    document.cookie = `${NAME_COOKIE}=${encodeURIComponent(values.who.trim())}; path=/; max-age=31536000; samesite=strict`;
    $("#who").textContent = reviewer();
    form.elements.who.blur(); // or the next key would go to this field
    return;
  }
  event.preventDefault();
  const action = form.getAttribute("action");
  if (form.method === "post") save(action, { ...values, ...(action === "review" && editor.changes()) }, form.dataset.next);
  else go(`${action}?${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`);
});

document.addEventListener("input", ({ target }) => {
  if (target.matches("form:not([method]) :is(select, [type=checkbox], #find)")) target.form.requestSubmit();
});

document.addEventListener("click", (event) => {
  const [link, button] = [event.target.closest("a[href]:not([download])"), event.target.closest("button")];
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    go(link.getAttribute("href"));
  }
  if (!button) return;
  const { opens, closes, reason } = button.dataset;
  const phrase = opens === "term" && $("#term [name=term]");
  if (phrase) phrase.value = button.value || selectedWords().words;
  if (opens) $(`#${opens}`).showModal();
  if (phrase && !phrase.value) phrase.focus();
  if (closes !== undefined) button.closest("dialog").close();
  if (reason) $("#why").value = reason;
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if ($("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("input:not([type=checkbox]), select, textarea")) {
    // Enter leaves a field of a decision, where it would else press the first button.
    if (key === "Escape" || (key === "Enter" && target.form?.method === "post")) event.preventDefault(), target.blur();
    return;
  }
  const bound = $$("[data-key]").find((element) => element.dataset.key === key.toLowerCase());
  if (!bound || (event.repeat && !bound.matches("a"))) return;
  event.preventDefault();
  bound.matches("input") ? bound.focus() : bound.click();
});

let width = innerWidth;
window.onresize = () => innerWidth !== width && ((width = innerWidth), draw());
window.onpopstate = () => go(location.href, { remember: false });
window.onbeforeunload = (event) => void (editor?.unsaved && event.preventDefault());
mount();
if (!reviewer()) $("#sign").showModal();

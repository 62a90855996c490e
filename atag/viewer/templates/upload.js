let latest; // the request that is under way
let given = []; // the files of the study that is shown

function tell(message, { error = false, retry } = {}) {
  $("#alert").hidden = !message;
  $("#alert").classList.toggle("bad", error);
  $("#status").textContent = message;
  Object.assign($("#force"), { hidden: !retry, onclick: retry });
}

async function request(files, force, signal) {
  const limit = Number($("#files").dataset.limit);
  if (files.reduce((bytes, file) => bytes + file.size, 0) > limit) {
    return { error: `The upload is over the limit of ${limit >> 20} MiB.` };
  }
  const body = new FormData();
  for (const file of files) body.append("image", file);
  body.append("sensitivity", study ? currentDraft().sensitivity : "balanced");
  body.append("force", force);
  try {
    return await (await fetch("api/generate?page=true", { method: "POST", body, signal })).json();
  } catch {
    return { error: "The images were not sent. Drop files, not a folder, and check that `atag serve` is running." };
  }
}

async function upload(added, { adding = false, force = false } = {}) {
  if (!added.length) return;
  latest?.abort();
  const { signal } = (latest = new AbortController());
  if (!adding) clear();
  tell("Reading…");
  const files = [...given, ...added];
  const answer = await request(files, force, signal);
  if (signal.aborted) return;
  if (answer.error) {
    const kept = adding ? " Nothing was added, and the draft is unchanged." : "";
    const retry = answer.forceable && (() => upload(added, { adding, force: true }));
    return tell(answer.error + kept, { error: true, retry });
  }
  tell("");
  given = files;
  $("#drop").hidden = true;
  const missing = ["frontal", "lateral"].find((view) => !(view in answer.previews));
  $("#add").hidden = !missing;
  $("#add span").textContent = `Add the ${missing}`;
  showStudy(answer);
}

// The last study's draft must never pass for the next one's.
function clear() {
  given = [];
  $("main").hidden = true;
  $("#drop").hidden = false;
  $("#study").replaceChildren();
  $("#unused").replaceChildren();
}

// Only what is chosen with the button, or dropped on it, joins the study that is shown.
const adds = (event) => Boolean(event.target.closest?.("#add"));

function markDropTarget(event) {
  document.body.classList.toggle("dragging", event.type === "dragover");
  $("#add").classList.toggle("dragging", event.type === "dragover" && adds(event));
  event.preventDefault();
}

for (const input of $$("input[type=file]")) {
  input.onchange = (event) => {
    upload([...input.files], { adding: adds(event) });
    input.value = "";
  };
}
document.ondragover = document.ondragleave = markDropTarget;
document.ondrop = (event) => {
  markDropTarget(event);
  upload([...event.dataTransfer.files], { adding: adds(event) });
};

let latest;

function tell(message, className = "") {
  Object.assign($("status"), { textContent: message, className });
}

async function request(files, signal) {
  const limit = Number($("files").dataset.limit);
  if (files.reduce((bytes, file) => bytes + file.size, 0) > limit) {
    return { error: `The upload is over the limit of ${limit >> 20} MiB.` };
  }
  const body = new FormData();
  for (const file of files) body.append("image", file);
  body.append("sensitivity", study ? currentDraft().sensitivity : "balanced");
  try {
    return await (await fetch("api/generate?page=true", { method: "POST", body, signal })).json();
  } catch {
    return { error: "The images were not sent. Drop files, not a folder, and check that `atag serve` is running." };
  }
}

async function upload(files) {
  if (!files.length) return;
  latest?.abort();
  const { signal } = (latest = new AbortController());
  // The last study's draft must never pass for this one's.
  document.querySelector("main").hidden = true;
  $("study").textContent = "";
  $("drop").hidden = false;
  tell("Reading…");
  const answer = await request(files, signal);
  if (signal.aborted) return;
  if (answer.error) return tell(answer.error, "error");
  tell("");
  $("drop").hidden = true;
  showStudy(answer);
}

$("files").onchange = () => {
  upload([...$("files").files]);
  $("files").value = "";
};
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  upload([...event.dataTransfer.files]);
};

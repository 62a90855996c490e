function showImages() {
  $("#views").replaceChildren(...Object.entries(study.previews).map(figure));
  $("#anyway").checked = false;
  $("#opacity").value = $("#opacity").defaultValue;
}

function figure([view, src]) {
  const file = currentDraft().images[view];
  const name = html("bdi", {}, file.split(/[\\/]/).at(-1));
  const image = html("img", { src, alt: `The ${view} view` });
  const peak = html("span", { id: `${view}-peak`, class: "peak" });
  const made = html(
    "figure",
    {},
    html("div", { class: "film" }, image, html("canvas", { id: `${view}-map` }), peak),
    html("figcaption", { title: file }, html("b", {}, view), " ", html("span", {}, name)),
  );
  image.onload = () => made.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
  return made;
}

// A map is evidence only where the run has shown that it points better than a fixed point does.
function showMap() {
  const { abnormality, attention = {} } = selected.finding ?? {};
  const { validated_views: validViews = [], certainty } = findingNamed(abnormality) ?? {};
  const exists = Object.keys(attention).length > 0;
  const validated = validViews.some((view) => view in attention);
  const maps = Object.fromEntries(
    Object.entries(attention).filter(([view]) => (validated ? validViews.includes(view) : $("#anyway").checked)),
  );
  const suspected = certainty && certainty !== "denied" && certainty !== "not assessed";
  const most = Math.max(...Object.values(maps).flat(2));
  for (const view of Object.keys(study.previews)) {
    paint($(`#${view}-map`), maps[view] ?? [[]], most);
    const point = suspected && view in maps && study.peaks[abnormality][view];
    const marker = $(`#${view}-peak`);
    marker.hidden = !point;
    if (point) Object.assign(marker.style, { left: `${100 * point[0]}%`, top: `${100 * point[1]}%` });
  }
  $("#views").style.setProperty("--opacity", $("#opacity").value);
  $("#map").hidden = !Object.keys(maps).length;
  $("#unvalidated").hidden = !exists || validated;
  $("#legend").textContent = !exists
    ? ""
    : !validated
      ? "The map is not validated."
      : `${suspected ? "Where it is likeliest" : "Where the model looked"}: ${abnormality}`;
}

// One pixel to a cell: the browser smooths it as it stretches the canvas over the image.
function paint(canvas, rows, most) {
  const context = Object.assign(canvas, { width: rows.length, height: rows.length }).getContext("2d");
  rows.forEach((row, y) =>
    row.forEach((weight, x) => {
      context.fillStyle = `hsl(${(30 * weight) / most} 100% 52% / ${weight / most})`;
      context.fillRect(x, y, 1, 1);
    }),
  );
}

$("#opacity").oninput = $("#anyway").onchange = showMap;

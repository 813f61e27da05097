// The curves' controls, the recorded clip, and the agreement of the chosen methods' maps.

function drawCurveNotes(view) {
  find("#whole").checked = state.get("zoom") === "out";
  const without = chosenMethods().filter((name) => !view.charts.curves?.data.some((trace) => trace.meta === name));
  find("#without-curves").textContent = without.length ? `Not played in closed loop on this agent: ${without.join(", ")}. The grey lines are the others.` : "";
}

function drawAgreement(view) {
  const agreement = view.agreement ?? [];
  const names = chosenMethods().filter((name) => agreement.some((pair) => pair.includes(name)));
  find("#evidence").hidden = !view.charts.curves;
  find("#agreement").hidden = !agreement.length;
  const row = (name) => make("tr", {}, make("th", { scope: "row" }, name),
    ...names.map((other) => make("td", {}, ofBoth(agreement, name, other)?.[2]?.toFixed(2) ?? "-")));
  find("#agreement table").replaceChildren(...(names.length < 2
    ? [make("tbody", {}, make("tr", {}, make("th", {}, "Choose at least two methods that played in closed loop.")))]
    : [make("thead", {}, make("tr", {}, ...["method", ...names].map((name) => make("th", { scope: "col" }, name)))), make("tbody", {}, ...names.map(row))]));
}

const clipStep = () => state.number("step", 0, currentView().clip.steps.length - 1);

function drawClip({ clip }) {
  const section = find("#clip");
  section.hidden = !clip;
  if (!clip) return;
  const index = clipStep();
  const percent = state.number("percent", Math.floor(clip.percents.length / 2), clip.percents.length - 1);
  Object.assign(find(".step", section), { max: clip.steps.length - 1, value: index });
  find("output", section).textContent = `step ${clip.steps[index]}: ${clip.actions[index]}`;
  setOptions(find(".percent", section), clip.percents.map((value, place) => [place, `${value} %`]), percent);
  const picture = (caption, ...layers) => pictureOf(caption, clip.shape, ...layers.map(([strips, extra]) => showImage(layerOf(extra), strips, index)));
  const chosen = chosenOf(clip.methods);
  find(".pictures", section).replaceChildren(
    pairOf("the game", picture("the screen", [clip.screens]), picture("what the agent sees", [clip.frames])),
    ...(chosen.length ? chosen : clip.methods.slice(0, 1)).map((method) => pairOf(
      method.name,
      picture("its map", [clip.frames, "dim"], [method.layers]),
      picture("what deletion takes", [clip.frames], [method.chosen[percent], "chosen"]),
    )),
  );
}

const stepBy = (steps) => state.set({ step: (clipStep() + steps + currentView().clip.steps.length) % currentView().clip.steps.length });
find("#clip .back").onclick = () => stepBy(-1);
find("#clip .forward").onclick = () => stepBy(1);
find("#clip .step").oninput = (event) => state.set({ step: event.target.value });
find("#clip .percent").onchange = (event) => state.set({ percent: event.target.value });
player(find("#clip .play"), () => currentView().clip && (stepBy(1), true), 200);
find("#whole").onchange = (event) => state.set({ zoom: event.target.checked ? "out" : null });
PARTS.push([drawCurveNotes, ["show", "zoom"]], [drawClip, ["show", "step", "percent"]], [drawAgreement, ["show"]]);

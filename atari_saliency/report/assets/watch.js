// One game: its timeline, its frames under each method's map, and the games that might have been.

const { game } = data;
const last = game.values.length - 1;
const SCREEN = [210, 160];
const LEAD_UP = 12; // A jump to a lost life lands this many steps before it, where the cause can still be seen.
const mapIndex = new Map(data.explained.map((step, place) => [step, place]));
const losses = game.values.map((_, step) => step).filter((step) => game.lives[step + 1] < game.lives[step]);
const leadUps = losses.map((loss) => data.explained.find((step) => step >= loss - LEAD_UP && step <= loss) ?? Math.max(0, loss - LEAD_UP));
const currentStep = () => state.number("step", data.whatIfs[0]?.start ?? data.explained[0], last);

function goTo(step) {
  if (step !== undefined) state.set({ step: Math.max(0, Math.min(last, step)) });
}

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

function setUpTimeline() {
  const timeline = find("#timeline");
  const x = (step) => (1000 * step) / Math.max(1, last);
  const low = game.values.reduce((a, b) => Math.min(a, b));
  const span = game.values.reduce((a, b) => Math.max(a, b)) - low || 1;
  const lines = (name, steps, top) => shape("path", { class: name, d: steps.map((step) => `M${x(step)} ${top}V100`).join("") });
  if (data.explained.length <= last) {
    const blocks = data.explained.map((step) => `M${x(step)} 0H${x(step + 1)}V100H${x(step)}Z`);
    timeline.append(shape("path", { class: "explained", d: blocks.join("") }));
  }
  const cursor = shape("path", { class: "cursor" });
  timeline.append(
    lines("reward", game.rewards.flatMap((reward, step) => (reward > 0 ? [step] : [])), 86),
    lines("loss", game.rewards.flatMap((reward, step) => (reward < 0 ? [step] : [])), 86),
    lines("loss", losses, 0),
    shape("polyline", { class: "value", points: game.values.map((value, step) => `${x(step)},${80 - (75 * (value - low)) / span}`).join(" ") }),
    cursor,
  );
  const seek = (event) => {
    const box = timeline.getBoundingClientRect();
    goTo(Math.round((last * (event.clientX - box.left)) / box.width));
  };
  timeline.onclick = seek;
  timeline.onpointermove = (event) => event.buttons && seek(event);
  return (step) => cursor.setAttribute("d", `M${x(step)} 0V100`);
}

function actionBars(course, index) {
  const scores = course.scores[index];
  const low = data.samples ? 0 : Math.min(...scores);
  const span = data.samples ? 1 : Math.max(...scores) - low || 1;
  const cells = scores.flatMap((score, action) => {
    const played = action === course.played[index] ? "played" : "";
    const bar = make("div", { className: `bar ${played}` });
    bar.style.width = `${(100 * (score - low)) / span}%`;
    const figure = data.samples ? `${Math.round(100 * score)} %` : score.toFixed(3);
    return [make("span", { className: played }, data.actions[action]), bar, make("span", { className: played }, figure)];
  });
  const forced = course.played[index] !== course.chosen[index];
  const note = (data.samples ? "Each action's probability." : "Each action's score; the bars run from the lowest to the highest.")
    + (forced ? ` The agent chose ${data.actions[course.chosen[index]]}, but ${data.actions[course.played[index]]} was forced.` : "");
  return [...cells, make("span", { className: "note" }, note)];
}

/** A course's screen with its actions below. Returns the figure, and how to show one of its steps. */
function coursePanel(course, title) {
  const [screen, deleted, caption, actions] = [layerOf(), layerOf("map"), make("span"), make("div", { className: "actions" })];
  const onOwnFrame = course.deleted?.count && course.ownFrames;
  const absent = make("div", { className: "absent" }, "in so long a game, only steps with maps have a picture");
  const figure = pictureOf(caption, SCREEN, screen, deleted, absent);
  figure.append(actions);
  return [figure, (step) => {
    const index = Math.min(step - course.start, course.values.length - 1);
    const ended = index < step - course.start ? " (it has ended)" : "";
    const score = course.rewards.slice(0, index).reduce((a, b) => a + b, game.rewards.slice(0, course.start).reduce((a, b) => a + b, 0));
    caption.textContent = `${title}${ended}: score ${score}, lives ${course.lives[index]}, value ${course.values[index].toFixed(2)}`;
    showImage(screen, onOwnFrame || course.screens, index);
    absent.hidden = !screen.hidden;
    showImage(deleted, course.deleted ?? { count: 0 }, index);
    actions.replaceChildren(...actionBars(course, index));
  }];
}

function methodPanel(method, number) {
  const [frame, map, absent] = [layerOf("dim"), layerOf("map"), make("div", { className: "absent" }, "no map at this step")];
  const gain = shape("feFuncA", { type: "linear" });
  find("#filters").append(shape("filter", { id: `gain-${number}`, "color-interpolation-filters": "sRGB" }, shape("feComponentTransfer", {}, gain)));
  const figure = pictureOf(method.name, SCREEN, frame, map, absent);
  figure.append(make("p", { className: "note" }, method.about));
  return [figure, (step) => {
    const place = mapIndex.get(step) ?? -1;
    showImage(frame, game.ownFrames ?? game.screens, step);
    showImage(map, method.layers, place);
    absent.hidden = place >= 0;
    gain.setAttribute("slope", method.gains[place] ?? 1);
    map.style.filter = state.get("scale") === "fixed" ? `url(#gain-${number})` : "";
  }];
}

const moveCursor = setUpTimeline();
const panels = [coursePanel(game, "the game"), ...data.methods.map(methodPanel)];
const pairs = data.whatIfs.map((other) => [coursePanel(game, "as played"), coursePanel(other, "what if")]);
find("#panels").append(...panels.map(([figure]) => figure));
document.body.style.setProperty("--view-top", `${100 * data.view.top}%`);
document.body.style.setProperty("--view-height", `${100 * data.view.height}%`);

function drawWhatIf(step) {
  const chosen = state.number("whatif", 0, pairs.length - 1);
  const other = data.whatIfs[chosen];
  const section = find("#what-if");
  section.hidden = !other || step < other.start || step >= other.start + other.steps;
  findAll("[data-what-if]").forEach((button, number) => { button.textContent = number === chosen && !section.hidden ? "From its start" : "Show"; });
  if (section.hidden) return;
  if (section.firstChild !== pairs[chosen][0][0]) section.replaceChildren(...pairs[chosen].map(([figure]) => figure));
  for (const [, show] of pairs[chosen]) show(step);
}

function draw() {
  const step = currentStep();
  const events = [game.rewards[step] && `reward ${game.rewards[step]}`, losses.includes(step) && "a life is lost"].filter(Boolean);
  find("#moment").textContent = [`step ${step}: ${data.actions[game.played[step]]}`, ...events].join(", ");
  Object.assign(find("#step"), { max: last, value: step });
  find("#steady").checked = state.get("scale") === "fixed";
  find("#earlier-loss").disabled = !leadUps.some((at) => at < step);
  find("#later-loss").disabled = !leadUps.some((at) => at > step);
  find("#delete-flags").textContent = `--what-if ${step} --delete 2`;
  find("#action-flags").textContent = `--what-if ${step} --action ${data.actions.at(-1)}`;
  moveCursor(step);
  for (const [, show] of panels) show(step);
  drawWhatIf(step);
}

find("#back").onclick = () => goTo(currentStep() - 1);
find("#forward").onclick = () => goTo(currentStep() + 1);
find("#earlier-loss").onclick = () => goTo(leadUps.findLast((at) => at < currentStep()));
find("#later-loss").onclick = () => goTo(leadUps.find((at) => at > currentStep()));
find("#step").oninput = (event) => goTo(event.target.valueAsNumber);
find("#steady").onchange = (event) => state.set({ scale: event.target.checked ? "fixed" : null });
findAll("[data-what-if]").forEach((button, number) => {
  button.onclick = () => state.set({ whatif: number, step: data.whatIfs[number].start });
});
player(find("#play"), () => { goTo(currentStep() + 1); return currentStep() < last; }, 67);

addEventListener("keydown", (event) => {
  const stride = event.shiftKey ? 10 : 1;
  const action = {
    ArrowLeft: () => goTo(currentStep() - stride),
    ArrowRight: () => goTo(currentStep() + stride),
    Home: () => goTo(0),
    End: () => goTo(last),
    PageUp: () => find("#earlier-loss").click(),
    PageDown: () => find("#later-loss").click(),
    " ": () => find("#play").click(),
  }[event.key];
  const isForControl = event.key === " " && event.target.matches("button, [type=checkbox]");
  if (!action || isForControl || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
});
state.start(draw);

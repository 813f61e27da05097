// One game: where the reader is in it, and the games that might have been.

const STEP_MILLISECONDS = 67;
const firstStep = (data.askedWhatIfs ? data.whatIfs[0].start : data.setbacks.find(({ moment }) => mapIndex.has(moment))?.moment) ?? data.explained[0];
const currentStep = () => state.number("step", firstStep, last);
const speed = () => [...find("#speed").options].map(({ value }) => Number(value)).find((value) => value === Number(state.get("speed"))) ?? 1;
const holds = (other, step) => other.start <= step && step < other.start + other.steps;

/** A jump is a page of its own, which the browser's Back leaves. */
function goTo(step, isJump = false, more = {}) {
  if (step !== undefined) state.set({ step: Math.max(0, Math.min(last, step)), ...more }, isJump);
}

const jumpTo = (step, more) => goTo(step, true, more);

/** Its last chance, unless the reader is already between that and the setback itself. */
function nextSetback(step) {
  const next = data.setbacks.find((setback) => setback.step > step && setback.moment !== step);
  return next && (next.moment > step ? next.moment : next.step);
}

const earlierSetback = (step) => data.setbacks.findLast(({ moment }) => moment < step)?.moment;

/** The one that the reader chose, or else the first that runs at this step. */
const whatIfNumber = () => state.number("whatif", Math.max(0, data.whatIfs.findIndex((other) => holds(other, currentStep()))), data.whatIfs.length - 1);

const showOnTimeline = setUpTimeline(goTo);
const played = coursePanel(game, "");
const panels = [played, ...data.methods.map((method, number) => methodPanel(method, number, jumpTo))];
const pairs = data.whatIfs.map((other) => [coursePanel(game, "as played: ", other.start), coursePanel(other, `with ${other.change}: `, other.start)]);
find("#panels").append(...panels.map(({ figure }) => figure), played.actions);
document.body.style.setProperty("--aspect", data.screen[1] / data.screen[0]);
document.body.style.setProperty("--view-top", `${100 * data.view.top}%`);
document.body.style.setProperty("--view-height", `${100 * data.view.height}%`);

function drawWhatIf(step, number) {
  const section = find("#what-if");
  const pair = pairs[number];
  find("#what-ifs").value = number;
  findAll("[data-sentence]").forEach((sentence, place) => { sentence.hidden = place !== number; });
  section.hidden = !holds(data.whatIfs[number], step);
  if (section.hidden) return;
  if (section.firstChild !== pair[0].figure) section.replaceChildren(...pair.map(({ figure }) => figure), ...pair.map(({ actions }) => actions));
  for (const { show } of pair) show(step);
}

function momentText(step) {
  if (step > endOf(game)) return `step ${step}: the game as played is over`;
  const chance = data.setbacks.find((setback) => setback.last_chance === step);
  return [
    `step ${step}: ${actionText(game.played[step])}`,
    game.rewards[step] && `reward ${game.rewards[step]}`,
    game.lives[step + 1] < game.lives[step] && "a life is lost",
    data.withoutEffect.includes(step) && "no action has any effect",
    chance && `last chance: ${data.bounds ? actionText(chance.action) : chance.action} for ${chance.hold} step${chance.hold > 1 ? "s" : ""} avoids the setback at step ${chance.step}`,
  ].filter(Boolean).join("; ");
}

function draw() {
  const step = currentStep();
  find("#moment").textContent = momentText(step);
  Object.assign(find("#step"), { max: last, value: step });
  find("#steady").checked = state.get("scale") === "fixed";
  find("#speed").value = speed();
  find("#earlier-loss").disabled = earlierSetback(step) === undefined;
  find("#later-loss").disabled = nextSetback(step) === undefined;
  find("#delete-flags").textContent = `--what-if ${step} --delete 2`;
  find("#action-flags").textContent = `--what-if ${step} --action=${data.bounds ? data.bounds.map(([low]) => low).join(",") : data.actions.at(-1)}`;
  showOnTimeline(step, data.whatIfs[whatIfNumber()]);
  for (const { show } of panels) show(step);
  if (pairs.length) drawWhatIf(step, whatIfNumber());
}

function showWhatIf(number) {
  const other = data.whatIfs[number];
  jumpTo(holds(other, currentStep()) ? currentStep() : other.start, { whatif: number });
  find("#what-if").scrollIntoView({ block: "nearest" });
}

if (pairs.length) {
  setOptions(find("#what-ifs"), data.whatIfs.map((other, number) => [number, `from step ${other.start}, ${other.change}`]));
  find("#what-ifs").onchange = (event) => showWhatIf(Number(event.target.value));
  find("#its-start").onclick = () => jumpTo(data.whatIfs[whatIfNumber()].start, { whatif: whatIfNumber() });
}
for (const button of findAll("[data-what-if]")) button.onclick = () => showWhatIf(Number(button.dataset.whatIf));
for (const button of findAll("[data-step]")) button.onclick = () => { jumpTo(Number(button.dataset.step), { whatif: null }); scrollTo(0, 0); };
find("#back").onclick = () => goTo(currentStep() - 1);
find("#forward").onclick = () => goTo(currentStep() + 1);
find("#earlier-loss").onclick = () => jumpTo(earlierSetback(currentStep()), { whatif: null });
find("#later-loss").onclick = () => jumpTo(nextSetback(currentStep()), { whatif: null });
find("#step").oninput = (event) => goTo(event.target.valueAsNumber);
find("#steady").onchange = (event) => state.set({ scale: event.target.checked ? "fixed" : null });
find("#speed").onchange = (event) => state.set({ speed: event.target.value });
find("#save").onclick = async () => {
  const step = currentStep();
  download(`step_${step}.png`, await pictureOfMoment(findAll(".panels:not([hidden]) > figure"), `${data.title}, ${momentText(step)}`));
};
player(find("#play"), () => { goTo(currentStep() + 1); return currentStep() < last; }, () => STEP_MILLISECONDS / speed());

addEventListener("keydown", (event) => {
  const stride = event.shiftKey ? 10 : 1;
  const action = {
    ArrowLeft: () => goTo(currentStep() - stride),
    ArrowRight: () => goTo(currentStep() + stride),
    Home: () => jumpTo(0),
    End: () => jumpTo(last),
    PageUp: data.setbacks.length && (() => find("#earlier-loss").click()),
    PageDown: data.setbacks.length && (() => find("#later-loss").click()),
    " ": () => find("#play").click(),
    Enter: event.target.matches("[type=checkbox]") && (() => event.target.click()),
  }[event.key];
  if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
});
// Firefox presses the button in focus when the space bar comes up.
addEventListener("keyup", (event) => event.key === " " && event.preventDefault());
keepClearOf(find("nav"));
state.start(draw);
const fitPictures = () => document.body.style.setProperty("--above", `${find("#panels").offsetTop + 50}px`);
addEventListener("resize", fitPictures);
fitPictures();

// The episode's timeline, with the marks of the what-if in view.

const { game } = data;
const endOf = (course) => course.start + course.played.length - 1;
/** One step more shows how the episode has ended. A what-if can outlast it. */
const last = Math.max(...[game, ...data.whatIfs].map(endOf)) + 1;

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

const across = (step) => (1000 * step) / Math.max(1, last);
const lines = (name, steps, top, bottom) => shape("path", { class: name, d: steps.map((step) => `M${across(step)} ${top}V${bottom}`).join("") });
const blocks = (name, steps, top, bottom) =>
  shape("path", { class: name, d: steps.map((step) => `M${across(step)} ${top}H${across(step + 1)}V${bottom}H${across(step)}Z`).join("") });
const stepsOf = (course) => course.played.map((_, index) => course.start + index);
const rewarded = (course) => stepsOf(course).filter((step) => course.rewards[step - course.start] > 0);

function valueLine() {
  const low = game.values.reduce((a, b) => Math.min(a, b));
  const span = game.values.reduce((a, b) => Math.max(a, b)) - low || 1;
  return shape("polyline", { class: "value", points: game.values.map((value, step) => `${across(step)},${78 - (60 * (value - low)) / span}`).join(" ") });
}

function drawTicks() {
  const rough = (70 * last) / find("#ticks").clientWidth;
  const power = 10 ** Math.max(0, Math.floor(Math.log10(rough)));
  const stride = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const ticks = [];
  for (let step = 0; !ticks.length || step < last - 0.6 * rough; step += stride) {
    ticks.push(make("span", { style: `left: ${across(step) / 10}%` }, step ? `${step}` : "step 0"));
  }
  find("#ticks").replaceChildren(...ticks);
}

/** `seek(step, isJump)` is called for a click and along a drag. Returns how to show a step and a what-if. */
function setUpTimeline(seek) {
  const timeline = find("#timeline");
  const [ofWhatIf, cursor] = [shape("g", { id: "what-if-marks" }), shape("path", { class: "cursor" })];
  timeline.append(
    blocks("explained", data.explained.length <= endOf(game) ? data.explained : [], 0, 100),
    blocks("idle", data.withoutEffect, 94, 100),
    lines("reward", rewarded(game), 80, 94),
    lines("loss", game.setbacks, 22, 100),
    lines("chance", data.setbacks.flatMap((setback) => setback.last_chance ?? []), 22, 100),
    ...(data.hasValue ? [valueLine()] : []),
    lines("end", [endOf(game) + 1], 0, 100),
    ofWhatIf,
    cursor,
  );
  const stepAt = (event) => {
    const box = timeline.getBoundingClientRect();
    return Math.round((last * (event.clientX - box.left)) / box.width);
  };
  // A finger may have come down only to scroll, so it counts once it lifts or moves sideways.
  let hasJumped = false;
  const follow = (event) => { seek(stepAt(event), !hasJumped); hasJumped = true; };
  timeline.onpointerdown = () => { hasJumped = false; };
  timeline.onpointermove = (event) => event.buttons && follow(event);
  timeline.onclick = follow;
  new ResizeObserver(drawTicks).observe(timeline);
  return (step, other) => {
    cursor.setAttribute("d", `M${across(step)} 0V100`);
    if (!other || ofWhatIf.shown === other) return;
    ofWhatIf.shown = other;
    ofWhatIf.replaceChildren(blocks("span", stepsOf(other), 0, 18), lines("reward", rewarded(other), 0, 18), lines("loss", other.setbacks, 0, 18));
  };
}

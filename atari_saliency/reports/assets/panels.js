// The pictures of one step, and the agent's opinion of each action.

Object.setPrototypeOf(data.entries, null);
const mapIndex = new Map(data.explained.map((step, place) => [step, place]));
const actionText = (action) => (data.bounds ? action.map((value, place) => `${data.actions[place]} ${value.toFixed(data.digits)}`).join(", ") : data.actions[action]);

/** For each line: its share of the full bar, its figure, and whether it was played. */
function actionLines(course, index) {
  const played = course.played[index];
  if (data.bounds) return data.bounds.map(([low, high], place) => [(played[place] - low) / (high - low || 1), played[place].toFixed(data.digits), true]);
  const scores = course.scores[index];
  if (data.samples) return scores.map((chance, action) => [chance, `${Math.round(100 * chance)} %`, action === played]);
  const low = Math.min(...scores);
  return scores.map((score, action) => [(score - low) / (Math.max(...scores) - low || 1), score.toFixed(3), action === played]);
}

function actionBars(course, index, owner) {
  const cells = actionLines(course, index).flatMap(([share, figure, isPlayed], place) => {
    const className = isPlayed ? "played" : "";
    const bar = make("div", { className: `bar ${className}`, style: `width: ${100 * share}%` });
    return [make("span", { className }, data.actions[place]), bar, make("span", { className }, figure)];
  });
  const [chosen, played] = [course.chosen[index], course.played[index]].map(actionText);
  const heading = data.bounds ? `${data.isChunked ? "The chunk's first" : "The"} action, between its bounds` : data.samples ? "Each action's probability" : "Each action's value";
  const remark = data.isRecorded ? `The recording has ${chosen}.` : `The agent chose ${chosen}, but ${played} was forced.`;
  const forced = chosen === played ? [] : [make("span", { className: "note" }, remark)];
  return [make("span", { className: "note" }, owner ? `${heading}, ${owner}` : heading), ...cells, ...forced];
}

/** Rewards count from the step `since`. A course that has ended shows how it stood at its end. */
function returnAndLives(course, step, since) {
  const index = Math.min(step - course.start, course.played.length);
  const hasEnded = index === course.played.length;
  const points = Number(course.rewards.slice(since - course.start, index).reduce((a, b) => a + b, 0).toFixed(2));
  return [
    data.isRecorded ? "as recorded" : `return ${points}${since ? ` since step ${since}` : ""}`,
    data.hasLives && `lives ${course.lives[index]}`,
    hasEnded ? (course.isOver ? "episode over" : "stopped") : data.hasValue && `value ${course.values[index].toFixed(2)}`,
  ].filter(Boolean).join(", ");
}

function coursePanel(course, title, since = 0, owner = "") {
  const [screen, deleted, caption, actions] = [layerOf(), layerOf("map"), make("span"), make("div", { className: "actions" })];
  const onOwnFrame = course.deleted?.count && course.ownFrames;
  const absent = make("div", { className: "absent" }, make("span", {}, "In so long an episode, only steps with maps have an image."));
  const figure = pictureOf(caption, onOwnFrame ? data.frame : data.screen, screen, deleted, absent);
  const show = (step) => {
    const index = Math.min(step - course.start, course.played.length - 1);
    caption.textContent = title + returnAndLives(course, step, since);
    showImage(screen, onOwnFrame || course.screens, index);
    absent.hidden = !screen.hidden;
    showImage(deleted, course.deleted ?? { count: 0 }, index);
    actions.replaceChildren(...(step > endOf(course) ? [] : actionBars(course, index, owner)));
  };
  return { figure, actions, show };
}

function whyNoMap(step) {
  if (step > endOf(game)) return "No map: the episode has ended.";
  if (data.withoutEffect.includes(step)) return "No map: no action has any effect here.";
  if (!data.hasAllMaps && step > data.explained.at(-1)) return `No map: only ${data.explained.length} steps get maps at a time.`;
  return "No map: this step was not among those that were asked for.";
}

function methodPanel(method, number, jumpTo) {
  const [frame, map, reason, nearest] = [layerOf(method.isChart ? "chart" : "dim"), layerOf("map"), make("span"), make("button", { type: "button" })];
  const absent = make("div", { className: "absent" }, reason, nearest);
  const gain = shape("feFuncA", { type: "linear" });
  find("#filters").append(shape("filter", { id: `gain-${number}`, "color-interpolation-filters": "sRGB" }, shape("feComponentTransfer", {}, gain)));
  const show = (step) => {
    const place = mapIndex.get(step) ?? -1;
    showImage(frame, data.entries[method.entry] ?? game.ownFrames ?? game.screens, Math.min(step, endOf(game)));
    showImage(map, method.layers, place);
    gain.setAttribute("slope", method.gains[place] ?? 1);
    map.style.filter = state.get("scale") === "fixed" ? `url(#gain-${number})` : "";
    absent.hidden = place >= 0;
    if (absent.hidden) return;
    const closest = data.explained.reduce((best, other) => (Math.abs(other - step) < Math.abs(best - step) ? other : best));
    reason.textContent = whyNoMap(step);
    Object.assign(nearest, { textContent: `Nearest map: step ${closest}`, onclick: () => jumpTo(closest) });
  };
  return { figure: pictureOf(method.name, method.frame, frame, map, absent), show };
}

// Two methods by the verdict's own test.

const ofBoth = (entries, first, second) => entries.find(([a, b]) => (a === first && b === second) || (a === second && b === first));

/** The page's data gives the two methods of a pair by their places among the rows. */
function pairOn(view, measure, first, second) {
  const pair = ofBoth(view.pairs?.[measure] ?? [], view.rows.indexOf(first), view.rows.indexOf(second));
  if (!pair) return null;
  const [better, , episodes, p, separated, more] = pair;
  return { better: view.rows[better], episodes, p, separated, more };
}

function findingOn(view, measure, first, second) {
  const figures = [first, second].map((name) => view.paper[measure]?.rows.find((row) => row.name === name)?.trace.x[0]);
  if (figures.includes(undefined)) return null;
  const opening = `By ${measure}, ${figures[0].toFixed(2)} against ${figures[1].toFixed(2)}`;
  const pair = pairOn(view, measure, first, second);
  if (!pair) return `${opening}: too few common episodes for a test.`;
  const { better, episodes, p, separated, more } = pair;
  const test = `${episodes} common episodes, p = ${p}`;
  if (separated) return `${opening}: ${better} is better (${test}).`;
  const outlook = more ? `About ${more} more episodes would settle it.` : "No practical number of episodes would settle it.";
  return `${opening}: not separated (${test}). ${outlook}`;
}

function findingOverAgents(measure, first, second) {
  const pairs = data.views.map((view) => pairOn(view, measure, first, second)).filter(Boolean);
  const wins = (name) => pairs.filter(({ better, separated }) => separated && better === name).length;
  if (!pairs.length) return null;
  const undecided = pairs.length - wins(first) - wins(second);
  return `By ${measure}, ${first} is better on ${wins(first)} of ${pairs.length} agents and ${second} on ${wins(second)}.`
    + (undecided ? ` On ${undecided} they are not separated.` : "");
}

function drawComparison(view) {
  const known = (name) => descriptions.has(name) && name;
  const first = known(state.get("first")) || (view.rows.includes(data.focus) ? data.focus : view.rows[0]);
  const second = known(state.get("second")) || view.rows.find((name) => name !== first);
  // A pair that the reader has picked stays as it is, also on an agent that lacks one of the two.
  const lacking = [first, second].filter((name) => name && !view.rows.includes(name));
  const options = [...new Set([...view.rows, ...lacking])].map((name) => [name, name]);
  setOptions(find("#first"), options, first);
  setOptions(find("#second"), options, second);
  const findings = Object.keys(data.axes)
    .map((measure) => (view.pairs ? findingOn(view, measure, first, second) : findingOverAgents(measure, first, second)))
    .filter(Boolean);
  const excuse = lacking.length ? `${lacking.join(" and ")} was not measured on ${view.subject}.` : "These two have no measure in common that a test could compare.";
  const said = first === second ? ["Choose two different methods."] : findings.length ? findings : [excuse];
  find("#compare ul").replaceChildren(...said.map((sentence) => make("li", {}, sentence)));
}

find("#first").onchange = find("#second").onchange = () => state.set({ first: find("#first").value, second: find("#second").value });

import json

import numpy as np

import atari_saliency as saliency
from own import follow, lower_half

follower = saliency.load_agent(follow, "breakout")
states = saliency.record_states(follower, count=3, steps=60, seed=2)
maps = {"lower": saliency.explain(follower, lower_half, states, top=40), "motion": saliency.explain(follower, "motion", states.observations)}
methods = {"lower": (lower_half, {"top": 32}), "random": ("random", {})}
ranking = saliency.rank(follower, methods, games=6, step_limit=150, percentages=[1])
agent = saliency.load_agent("agent2")
found = {
    "maps": {name: float(np.round(stack.sum(dtype=float), 2)) for name, stack in maps.items()},
    "picture": saliency.draw_maps(follower, states, maps).size,
    "table": ranking.table,
    "curves": [trace.name for trace in ranking.figure().data if trace.name],
    "lrp": float(saliency.explain(agent, "lrp", states, first_layer="epsilon").sum()),
    "value": float(agent.graph(lambda agent, x, memories: agent.call(x, memories)[1])(np.float32(states.observations / 255), states.memories).sum()),
}
print(json.dumps(found, indent=1))

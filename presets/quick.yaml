# The `quick` preset: the first run, of a few minutes. On one agent it gives most methods a trust, plays some short
# episodes in closed loop, and makes a small audit. The sampling methods use fewer samples and episodes than in the papers.
# Edit this file and run `atari-saliency run`. docs/params.md lists every key and its default.

assessment:  # the tests behind `trust`, and `things`, for every method below
  agents: [agent2]
  games: 24
  fills: [usual, donor]
  seed: 0

protocol:  # closed-loop deletion, which gives `auc`, on the agents that each method lists
  fill: usual
  percentages: [0.3, 2, 10]
  games: 8
  seed: 0
  step_limit: 150
  lead_in: 0
recording: {games: 2, steps: 300, spread: 32, clip: 32, random_games: 30}
audit: {agents: [agent2], games: 10, grid: 0}  # what the agent depends on

verdict: {title: The first run, borrow: false, focus: null}

# An entry states only what differs from the defaults. With `method`, it is a variant of that method.
methods:
  vanilla_gradients: {agents: [agent2]}
  smoothgrad: {agents: [agent2], settings: {copies: 8}, deletion: {games: 2, block: 8}}
  gradcam: {agents: [agent2]}
  guided_gradcam: {agents: [agent2]}
  lrp: {agents: [agent2]}
  lrp_epsilon: {method: lrp, agents: [], settings: {first_layer: epsilon}}
  lime_quickshift: {agents: [agent2], settings: {samples: 64}, deletion: {games: 1, block: 3}, assessment: {states: 4}}
  lime_felzenszwalb: {agents: [agent2], settings: {samples: 64}, deletion: {games: 1, block: 3}, assessment: {states: 4}}
  rise: {agents: [agent2], settings: {masks: 128}, deletion: {games: 1, block: 3}, assessment: {states: 4}}
  greydanus: {agents: [], settings: {stride: 10}, deletion: {games: 2, block: 3}, assessment: {states: 4}}
  iyer: {agents: [], settings: {stride: 10}, deletion: {games: 2, block: 3}, assessment: {states: 4}}
  sarfa: {agents: [], settings: {stride: 10}, deletion: {games: 2, block: 3}, assessment: {states: 4}}
  advantage: {agents: [], settings: {stride: 10}, deletion: {games: 2, block: 3}, assessment: {states: 4}}
  integrated_gradients: {agents: [], settings: {steps: 8}, deletion: {games: 5, block: 8}}
  integrated_gradients_centred: {method: integrated_gradients, agents: [], settings: {steps: 8, output: centred}}
  integrated_gradients_centred_usual: {method: integrated_gradients, agents: [], settings: {steps: 16, output: centred, baseline: usual}}
  gradient_shap: {agents: [], settings: {samples: 8}, deletion: {games: 5, block: 8}}
  guided_backprop: {agents: []}
  guided_backprop_centred: {method: guided_backprop, agents: [agent2], settings: {output: centred}}
  deconvnet: {agents: []}
  verified_gradients: {agents: [agent2], deletion: {games: 2, block: 3}}
  deeplift: {agents: []}
  deeplift_centred: {method: deeplift, agents: [], settings: {output: centred}}
  deeplift_centred_usual: {method: deeplift, agents: [], settings: {output: centred, baseline: usual}}
  layercam: {agents: []}
  # The next six, which neither paper has, are too costly for a first run. To assess one, raise its `games`.
  occlusion: {agents: [], deletion: {games: 2, block: 3}, assessment: {games: 0}}
  fusion: {agents: [], settings: {second_settings: {masks: 128}}, deletion: {games: 2, block: 3}, assessment: {games: 0}}
  object_shapley: {agents: [], settings: {samples: 128}, deletion: {games: 2, block: 3}, assessment: {games: 0}}
  hsic: {agents: [], deletion: {games: 1, block: 3}, assessment: {games: 0}}
  extremal_perturbation: {agents: [], deletion: {games: 1, block: 3}, assessment: {games: 0}}
  learned_mask: {agents: [], assessment: {games: 0}}
  random: {agents: [agent2]}
  random_foreground: {agents: [agent2]}
  motion: {agents: [agent2]}
  edges: {agents: []}
  baseline_distance: {agents: []}

# `mode` is shipped, continue or scratch. docs/training.md lists the keys under `training`.
agents:
  agent1:  # the thesis's weak agent
    mode: shipped
    game: {rom: breakout, serve: FIRE, crop: [34, 194]}
    training: {steps: 4000000, seed: 0, life_loss_ends_bootstrap: false, evaluate_every: 50000, evaluation_games: 30, stop_at_score: 38}
  agent2:  # the thesis's strong agent
    mode: shipped
    game: {rom: breakout, serve: FIRE, crop: [34, 194]}
    training: {steps: 6000000, seed: 0}
  a3c_breakout:  # Yan's recurrent agent
    mode: shipped
    game: {rom: breakout, serve: FIRE, crop: [35, 195]}
    training: {algorithm: actor_critic, steps: 5000000, seed: 0}
  a3c_space_invaders:  # the same, on the paper's other environment
    mode: shipped
    game: {rom: space_invaders, crop: [35, 195]}
    training: {algorithm: actor_critic, steps: 5000000, seed: 0}

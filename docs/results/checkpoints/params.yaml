# The `checkpoints` preset: one Breakout training with the recipe of dqn_breakout_1, audited at ten checkpoints. It
# takes about 90 core-minutes.

assessment:  # the tests behind `trust`, and `things`, for every method below
  agents: []
  games: 40
  fills: [usual, donor]
  seed: 130000

protocol:  # closed-loop deletion, which gives `auc`, on the agents that each method lists
  fill: usual
  percentages: [0.3, 2, 10]
  games: 24
  seed: 140000
  step_limit: 200
  lead_in: 300
recording: {games: 10, steps: 200, spread: 100, clip: 48, random_games: 30}
audit: {agents: [breakout_training], games: 24, grid: 0, seed: 150000} # what the agent depends on

verdict: {title: Your method in the benchmark, borrow: false, focus: null}

# An entry states only what differs from the defaults. With `method`, it is a variant of that method.
methods:
  vanilla_gradients: {agents: [], assessment: {games: 0}}
  smoothgrad: {agents: [], settings: {copies: 8}, deletion: {games: 2, block: 8}, assessment: {games: 0}}
  gradcam: {agents: [], assessment: {games: 0}}
  guided_gradcam: {agents: [], assessment: {games: 0}}
  lrp: {agents: [], assessment: {games: 0}}
  lrp_epsilon: {method: lrp, agents: [], settings: {first_layer: epsilon}, assessment: {games: 0}}
  lime_quickshift: {agents: [], settings: {samples: 64}, deletion: {games: 1, block: 3}, assessment: {states: 4, games: 0}}
  lime_felzenszwalb: {agents: [], settings: {samples: 64}, deletion: {games: 1, block: 3}, assessment: {states: 4, games: 0}}
  rise: {agents: [], settings: {masks: 128}, deletion: {games: 1, block: 3}, assessment: {states: 4, games: 0}}
  greydanus: {agents: [], settings: {stride: 10}, deletion: {games: 2, block: 3}, assessment: {states: 4, games: 0}}
  iyer: {agents: [], settings: {stride: 10}, deletion: {games: 2, block: 3}, assessment: {states: 4, games: 0}}
  sarfa: {agents: [], settings: {stride: 10}, deletion: {games: 2, block: 3}, assessment: {states: 4, games: 0}}
  advantage: {agents: [], settings: {stride: 10}, deletion: {games: 2, block: 3}, assessment: {states: 4, games: 0}}
  integrated_gradients: {agents: [], settings: {steps: 8}, deletion: {games: 5, block: 8}, assessment: {games: 0}}
  integrated_gradients_centred: {method: integrated_gradients, agents: [], settings: {steps: 8, output: centred}, assessment: {games: 0}}
  integrated_gradients_centred_usual: {method: integrated_gradients, agents: [], settings: {steps: 16, output: centred, baseline: usual}, assessment: {games: 0}}
  gradient_shap: {agents: [], settings: {samples: 8}, deletion: {games: 5, block: 8}, assessment: {games: 0}}
  guided_backprop: {agents: [], assessment: {games: 0}}
  guided_backprop_centred: {method: guided_backprop, agents: [], settings: {output: centred}, assessment: {games: 0}}
  deconvnet: {agents: [], assessment: {games: 0}}
  verified_gradients: {agents: [], deletion: {games: 2, block: 3}, assessment: {games: 0}}
  deeplift: {agents: [], assessment: {games: 0}}
  deeplift_centred: {method: deeplift, agents: [], settings: {output: centred}, assessment: {games: 0}}
  deeplift_centred_usual: {method: deeplift, agents: [], settings: {output: centred, baseline: usual}, assessment: {games: 0}}
  layercam: {agents: [], assessment: {games: 0}}
  # The next six, which neither paper has, are too costly for a first run. To assess one, raise its `games`.
  occlusion: {agents: [], deletion: {games: 2, block: 3}, assessment: {games: 0}}
  fusion: {agents: [], settings: {second_settings: {masks: 128}}, deletion: {games: 2, block: 3}, assessment: {games: 0}}
  object_shapley: {agents: [], settings: {samples: 128}, deletion: {games: 2, block: 3}, assessment: {games: 0}}
  hsic: {agents: [], deletion: {games: 1, block: 3}, assessment: {games: 0}}
  extremal_perturbation: {agents: [], deletion: {games: 1, block: 3}, assessment: {games: 0}}
  learned_mask: {agents: [], assessment: {games: 0}}
  random: {agents: [], assessment: {games: 0}}
  random_foreground: {agents: [], assessment: {games: 0}}
  motion: {agents: [], assessment: {games: 0}}
  edges: {agents: [], assessment: {games: 0}}
  baseline_distance: {agents: [], assessment: {games: 0}}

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
    protocol:
      lead_in: 1500
  a3c_breakout:  # Yan's recurrent agent
    mode: shipped
    game: {rom: breakout, serve: FIRE, crop: [35, 195]}
    training: {algorithm: actor_critic, steps: 5000000, seed: 0}
  a3c_space_invaders:  # the same, on the paper's other environment
    mode: shipped
    game: {rom: space_invaders, crop: [35, 195]}
    training: {algorithm: actor_critic, steps: 5000000, seed: 0}
    assessment:
      seed: 131000
    protocol:
      step_limit: 300
  dqn_breakout_1:
    mode: shipped
    game:
      rom: breakout
      serve: FIRE
      crop: [34, 194]
    training:
      steps: 1500000
      seed: 1
      exploration_steps: 100000
      buffer: 300000
  dqn_breakout_2:
    mode: shipped
    game:
      rom: breakout
      serve: FIRE
      crop: [34, 194]
    training:
      steps: 1500000
      seed: 2
      exploration_steps: 100000
      buffer: 300000
  dqn_breakout_plain:
    mode: shipped
    game:
      rom: breakout
      serve: FIRE
      crop: [34, 194]
    training:
      steps: 1500000
      seed: 1
      exploration_steps: 100000
      buffer: 300000
      frame_differences: false
  dqn_space_invaders:
    mode: shipped
    game:
      rom: space_invaders
      crop: [20, 196]
      max_pool: true
      resize: area
    training:
      steps: 1300000
      seed: 0
      exploration_steps: 100000
      buffer: 300000
    assessment:
      seed: 131000
  dqn_pong:
    mode: shipped
    game:
      rom: pong
      crop: [34, 194]
      max_pool: true
      resize: area
    training:
      steps: 1500000
      seed: 0
      exploration_steps: 100000
      buffer: 300000
    assessment:
      seed: 132000
  dqn_road_runner:
    mode: shipped
    game:
      rom: road_runner
      crop: [88, 184]
      max_pool: true
      resize: area
    training:
      steps: 1300000
      seed: 0
      exploration_steps: 100000
      buffer: 300000
    assessment:
      seed: 133000
  dqn_seaquest:
    mode: shipped
    game:
      rom: seaquest
      crop: [22, 182]
      max_pool: true
      resize: area
    training:
      steps: 1300000
      seed: 0
      exploration_steps: 100000
      buffer: 300000
    assessment:
      seed: 134000
  dqn_qbert:
    mode: shipped
    game:
      rom: qbert
      crop: [16, 206]
      max_pool: true
      resize: area
    training:
      steps: 2500000
      seed: 0
      exploration_steps: 100000
      buffer: 300000
    assessment:
      seed: 135000
    protocol:
      lead_in: 0
  dqn_ms_pacman:
    mode: shipped
    game:
      rom: ms_pacman
      crop: [2, 172]
      max_pool: true
      resize: area
    training:
      steps: 1500000
      seed: 0
      exploration_steps: 100000
      buffer: 300000
    assessment:
      seed: 136000
  ppo_door_key:
    file: models/pretrained/ppo_door_key
    assessment:
      seed: 137000
    protocol:
      lead_in: 0
  cloned_car_racing:
    file: models/pretrained/cloned_car_racing
    assessment:
      seed: 138000
      steps: 400
    protocol:
      games: 12
      lead_in: 0
  breakout_training:
    mode: scratch
    game:
      rom: breakout
      serve: FIRE
      crop: [34, 194]
    training:
      steps: 1500000
      seed: 1
      exploration_steps: 100000
      buffer: 300000
      keep_every: 150000

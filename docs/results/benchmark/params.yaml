# The `benchmark` preset: `trust` for every method on all shipped agents, and closed-loop deletion on one agent of
# each environment. It takes about 9 core-hours.

# Edit this file and run `atari-saliency run`. docs/params.md lists every key and its default.

assessment:  # the decisions test and the twin test, which give `trust`, for every method below
  agents: [agent2, dqn_pong, dqn_seaquest, dqn_ms_pacman, dqn_qbert, dqn_road_runner, dqn_space_invaders, a3c_space_invaders, ppo_door_key, cloned_car_racing, a3c_breakout, agent1, dqn_breakout_1, dqn_breakout_2, dqn_breakout_plain]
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

audit: {agents: [], games: 10, steps: 200, states: 8, grid: 0}        # what the agent depends on

verdict: {title: The benchmark, borrow: false, focus: null}

# An entry states only what differs from the defaults. With `method`, it is a variant of that method.
methods:
  vanilla_gradients: {agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing], assessment: {games: 40, states: 8}, deletion: {block: 24}}
  smoothgrad: {agents: [agent2], settings: {copies: 25}, deletion: {games: 24, block: 8}, assessment: {games: 40, states: 8}}
  gradcam: {agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing], assessment: {games: 40, states: 8}, deletion: {block: 24}}
  guided_gradcam: {agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing], assessment: {games: 40, states: 8}, deletion: {block: 24}}
  lrp: {agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing], assessment: {games: 40, states: 8}, deletion: {block: 24}}
  lrp_epsilon: {method: lrp, agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing], settings: {first_layer: epsilon}, assessment: {games: 40, states: 8}, deletion: {block: 24}}
  lime_quickshift: {agents: [agent2], settings: {samples: 256}, deletion: {games: 12, block: 4}, assessment: {states: 8, games: 40}}
  lime_felzenszwalb: {agents: [agent2], settings: {samples: 256}, deletion: {games: 12, block: 4}, assessment: {states: 8, games: 40}}
  rise: {agents: [agent2], settings: {masks: 512}, deletion: {games: 12, block: 4}, assessment: {states: 8, games: 40}}
  greydanus: {agents: [], settings: {stride: 5}, deletion: {games: 2, block: 3}, assessment: {states: 8, games: 40}}
  iyer: {agents: [], settings: {stride: 5}, deletion: {games: 2, block: 3}, assessment: {states: 8, games: 40}}
  sarfa: {agents: [], settings: {stride: 5}, deletion: {games: 2, block: 3}, assessment: {states: 8, games: 40}}
  advantage: {agents: [], settings: {stride: 5}, deletion: {games: 2, block: 3}, assessment: {states: 8, games: 40}}
  integrated_gradients: {agents: [], settings: {steps: 50}, deletion: {games: 5, block: 8}, assessment: {games: 40, states: 8}}
  integrated_gradients_centred: {method: integrated_gradients, agents: [], settings: {steps: 50, output: centred}, assessment: {games: 40, states: 8}}
  gradient_shap: {agents: [], settings: {samples: 25}, deletion: {games: 5, block: 8}, assessment: {games: 40, states: 8}}
  guided_backprop: {agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing], assessment: {games: 40, states: 8}, deletion: {block: 24}}
  guided_backprop_centred: {method: guided_backprop, agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing], settings: {output: centred}, assessment: {games: 40, states: 8}, deletion: {block: 24}}
  deconvnet: {agents: [], assessment: {games: 40, states: 8}}
  verified_gradients: {agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing], deletion: {games: null, block: 8}, assessment: {games: 40, states: 8}}
  deeplift: {agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing], assessment: {games: 40, states: 8}, deletion: {block: 24}}
  deeplift_centred: {method: deeplift, agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing], settings: {output: centred}, assessment: {games: 40, states: 8}, deletion: {block: 24}}
  layercam: {agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing], assessment: {games: 40, states: 8}, deletion: {block: 24}}
  # The next six, which neither paper has, are too costly for a first run. To assess one, give it games.
  occlusion: {agents: [], deletion: {games: 2, block: 3}, assessment: {games: 40, states: 8}, settings: {stride: 4}}
  fusion: {agents: [], settings: {second_settings: {masks: 256}}, deletion: {games: 2, block: 3}, assessment: {games: 40, states: 8}}
  object_shapley: {agents: [], settings: {samples: 512}, deletion: {games: 2, block: 3}, assessment: {games: 40, states: 8}}
  hsic: {agents: [], deletion: {games: 1, block: 3}, assessment: {games: 40, states: 8}, settings: {samples: 384}}
  extremal_perturbation: {agents: [], deletion: {games: 1, block: 3}, assessment: {games: 40, states: 8}}
  learned_mask: {agents: [], assessment: {games: 40, states: 8}}
  random: {agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing], assessment: {games: 40, states: 8}, deletion: {block: 24}}
  random_foreground: {agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing], assessment: {games: 40, states: 8}, deletion: {block: 24}}
  motion: {agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing], assessment: {games: 40, states: 8}, deletion: {block: 24}}
  edges: {agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing], assessment: {games: 40, states: 8}, deletion: {block: 24}}
  baseline_distance: {agents: [], assessment: {games: 40, states: 8}}
  deeplift_centred_usual:
    method: deeplift
    agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing]
    settings:
      output: centred
      baseline: usual
    deletion:
      block: 24
  integrated_gradients_centred_usual:
    method: integrated_gradients
    agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing]
    settings:
      steps: 50
      output: centred
      baseline: usual
    deletion:
      games: null
      block: 8
  rise_centred:
    method: rise
    agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing]
    settings:
      masks: 512
      output: centred
    deletion:
      games: 12
      block: 4
  sarfa_tuned:
    method: sarfa
    agents: []
    settings:
      radius: 2.5
      sigma: 8
  vanilla_gradients_centred:
    method: vanilla_gradients
    agents: []
    settings:
      output: centred
  smoothgrad_centred:
    method: smoothgrad
    agents: []
    settings:
      copies: 25
      output: centred
  gradcam_centred:
    method: gradcam
    agents: []
    settings:
      output: centred
  guided_gradcam_centred:
    method: guided_gradcam
    agents: []
    settings:
      output: centred
  layercam_centred:
    method: layercam
    agents: []
    settings:
      output: centred
  lrp_centred:
    method: lrp
    agents: []
    settings:
      output: centred
  lrp_epsilon_centred:
    method: lrp
    agents: []
    settings:
      first_layer: epsilon
      output: centred
  gradient_shap_centred:
    method: gradient_shap
    agents: []
    settings:
      samples: 25
      output: centred
  lime_quickshift_centred:
    method: lime_quickshift
    agents: []
    settings:
      samples: 256
      output: centred
  lime_felzenszwalb_centred:
    method: lime_felzenszwalb
    agents: []
    settings:
      samples: 256
      output: centred
  iyer_centred:
    method: iyer
    agents: []
    settings:
      stride: 5
      output: centred
  occlusion_centred:
    method: occlusion
    agents: []
    settings:
      stride: 4
      output: centred
  object_shapley_centred:
    method: object_shapley
    agents: []
    settings:
      samples: 512
      output: centred
  hsic_centred:
    method: hsic
    agents: []
    settings:
      samples: 384
      output: centred

# `mode` is shipped, continue or scratch. docs/training.md lists the keys under `training`.
agents:
  agent1:  # the thesis's weak player
    mode: shipped
    game: {rom: breakout, serve: FIRE, crop: [34, 194]}
    training: {steps: 4000000, seed: 0, life_loss_ends_bootstrap: false, evaluate_every: 50000, evaluation_games: 30, stop_at_score: 38}
  agent2:  # the thesis's strong player
    mode: shipped
    game: {rom: breakout, serve: FIRE, crop: [34, 194]}
    training: {steps: 6000000, seed: 0}
    protocol:
      lead_in: 1500
  a3c_breakout:  # Yan's recurrent agent
    mode: shipped
    game: {rom: breakout, serve: FIRE, crop: [35, 195]}
    training: {algorithm: actor_critic, steps: 5000000, seed: 0}
  a3c_space_invaders:  # the same, on the paper's other game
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

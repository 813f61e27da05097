# The `benchmark` preset: `trust` for every method on all shipped agents, and closed-loop deletion on one agent of
# each game. We estimate 15 core-hours.

# Edit this file and run `atari-saliency run`. docs/params.md lists every key and its default.

assessment:  # the decisions test and the twin test, which give `trust`, for every method below
  agents: [agent2, agent1, dqn_breakout_1, dqn_breakout_2, dqn_breakout_plain, a3c_breakout, a3c_space_invaders, dqn_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman]
  games: 24
  seed: 20000

protocol:  # closed-loop deletion, which gives `auc`, on the agents that each method lists
  percentages: [0.1, 0.3, 1, 2, 3, 4, 10]
  games: 40
  seed: 1000
  step_limit: 200
  lead_in: 1500

recording: {games: 10, steps: 200, spread: 100, clip: 48, random_games: 30}

verdict: {title: The benchmark, borrow: true, focus: null}

# An entry states only what differs from the defaults. With `method`, it is a variant of that method.
methods:
  vanilla_gradients: {agents: [a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, dqn_breakout_1, dqn_breakout_plain], assessment: {games: 24}, deletion: {block: 24}}
  smoothgrad: {agents: [], settings: {copies: 25}, deletion: {games: 5, block: 8}, assessment: {games: 24}}
  gradcam: {agents: [a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, dqn_breakout_1, dqn_breakout_plain], assessment: {games: 24}, deletion: {block: 24}}
  guided_gradcam: {agents: [a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, dqn_breakout_1, dqn_breakout_plain], assessment: {games: 24}, deletion: {block: 24}}
  lrp: {agents: [a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, dqn_breakout_1, dqn_breakout_plain], assessment: {games: 24}, deletion: {block: 24}}
  lrp_epsilon: {method: lrp, agents: [a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, dqn_breakout_1, dqn_breakout_plain], settings: {first_layer: epsilon}, assessment: {games: 24}, deletion: {block: 24}}
  lime_quickshift: {agents: [], settings: {samples: 256}, deletion: {games: 1, block: 3}, assessment: {games: 24}}
  lime_felzenszwalb: {agents: [], settings: {samples: 256}, deletion: {games: 1, block: 3}, assessment: {games: 24}}
  rise: {agents: [], settings: {masks: 512}, deletion: {games: 1, block: 3}, assessment: {games: 24}}
  greydanus: {agents: [a3c_space_invaders], settings: {stride: 5}, deletion: {games: 24, block: 4}, assessment: {games: 24}}
  iyer: {agents: [a3c_space_invaders], settings: {stride: 5}, deletion: {games: 24, block: 4}, assessment: {games: 24}}
  sarfa: {agents: [a3c_space_invaders], settings: {stride: 5}, deletion: {games: 24, block: 4}, assessment: {games: 24}}
  advantage: {agents: [a3c_space_invaders], settings: {stride: 5}, deletion: {games: 24, block: 4}, assessment: {games: 24}}
  integrated_gradients: {agents: [], settings: {steps: 25}, deletion: {games: 5, block: 8}, assessment: {games: 24}}
  integrated_gradients_centred: {method: integrated_gradients, agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman], settings: {steps: 50, output: centred}, assessment: {games: 24}, deletion: {games: 24, block: 8}}
  gradient_shap: {agents: [], settings: {samples: 25}, deletion: {games: 5, block: 8}, assessment: {games: 24}}
  guided_backprop: {agents: [a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, dqn_breakout_1, dqn_breakout_plain], assessment: {games: 24}, deletion: {block: 24}}
  guided_backprop_centred: {method: guided_backprop, agents: [a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, dqn_breakout_1, dqn_breakout_plain], settings: {output: centred}, assessment: {games: 24}, deletion: {block: 24}}
  occlusion: {agents: [], deletion: {games: 2, block: 3}, assessment: {games: 24}, settings: {stride: 4}}
  fusion: {agents: [], settings: {second_settings: {masks: 256}}, deletion: {games: 2, block: 3}, assessment: {games: 24}}
  verified_gradients: {agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman], deletion: {games: {agent2: 40}, block: 8}, assessment: {games: 24}}
  deeplift: {agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman], assessment: {games: 24}, deletion: {block: 24}}
  deeplift_centred: {method: deeplift, agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman], settings: {output: centred}, assessment: {games: 24}, deletion: {block: 24}}
  layercam: {agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman], assessment: {games: 24}, deletion: {block: 24}}
  object_shapley: {agents: [], settings: {samples: 512}, deletion: {games: 2, block: 3}, assessment: {games: 24}}
  hsic: {agents: [], deletion: {games: 1, block: 3}, assessment: {games: 24}, settings: {samples: 384}} # too costly for a first run, as are the next two
  extremal_perturbation: {agents: [], deletion: {games: 1, block: 3}, assessment: {games: 24}}
  learned_mask: {agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman], assessment: {games: 24}, deletion: {block: 24}}
  random: {agents: [a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, dqn_breakout_1, dqn_breakout_plain], assessment: {games: 24}, deletion: {block: 24}}
  random_foreground: {agents: [a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, dqn_breakout_1, dqn_breakout_plain], assessment: {games: 24}, deletion: {block: 24}}
  motion: {agents: [a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, dqn_breakout_1, dqn_breakout_plain], assessment: {games: 24}, deletion: {block: 24}}
  edges: {agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman], assessment: {games: 24}, deletion: {block: 24}}
  object_shapley_centred:
    method: object_shapley
    agents: [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman]
    settings:
      output: centred
    deletion:
      games: 16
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
  rise_centred:
    method: rise
    agents: []
    settings:
      masks: 512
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
  a3c_breakout:  # Yan's recurrent agent
    mode: shipped
    game: {rom: breakout, serve: FIRE, crop: [35, 195]}
    training: {algorithm: actor_critic, steps: 5000000, seed: 0}
  a3c_space_invaders:  # the same, on the paper's other game
    mode: shipped
    game: {rom: space_invaders, crop: [35, 195]}
    training: {algorithm: actor_critic, steps: 5000000, seed: 0}
    assessment:
      seed: 21000
    protocol:
      percentages: [0.3, 2, 10]
      games: 24
      lead_in: 300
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
    protocol:
      percentages: [0.3, 2, 10]
      games: 24
      lead_in: 300
      step_limit: 200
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
    protocol:
      percentages: [0.3, 2, 10]
      games: 24
      lead_in: 300
      step_limit: 200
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
      seed: 21000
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
      seed: 22000
    protocol:
      percentages: [0.3, 2, 10]
      games: 24
      lead_in: 300
      step_limit: 200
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
      seed: 23000
    protocol:
      percentages: [0.3, 2, 10]
      games: 24
      lead_in: 300
      step_limit: 200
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
      seed: 24000
    protocol:
      percentages: [0.3, 2, 10]
      games: 24
      lead_in: 300
      step_limit: 200
  dqn_qbert:
    mode: shipped
    game:
      rom: qbert
      crop: [16, 206]
      max_pool: true
      resize: area
    training:
      steps: 330000
      seed: 0
      exploration_steps: 100000
      buffer: 300000
    assessment:
      seed: 25000
    protocol:
      percentages: [0.3, 2, 10]
      games: 24
      lead_in: 0
      step_limit: 300
  dqn_ms_pacman:
    mode: shipped
    game:
      rom: ms_pacman
      crop: [2, 172]
      max_pool: true
      resize: area
    training:
      steps: 330000
      seed: 0
      exploration_steps: 100000
      buffer: 300000
    assessment:
      seed: 26000
    protocol:
      percentages: [0.3, 2, 10]
      games: 24
      lead_in: 300
      step_limit: 200

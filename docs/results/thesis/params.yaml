# The `thesis` preset: Helmboldt's own method settings and protocol, on the shipped agents. One whole game
# a point, stopping at the first that reaches the threshold. It took 1.7 core-hours on a Zen 5, and
# would take hours more if RISE did not end agent2's first game early.

# Edit this file and run `dvc repro`. After adding a name or a key, run `atari-saliency dag` first.
# docs/params.md lists every key.

protocol:  # shared by all methods and both baselines
  percentages: [1, 2, 3, 4]
  games: 1
  seed: 0
  step_limit: 10000
  lead_in: 0
  idle_limit: 1000
  wait_frames: 0
  random_share: 0
  random_steps: 300

recording: {games: 1, steps: 2000, spread: 64, clip: 32, random_games: 1000}

verdict: {borrow: false}

# To run a method on an agent, add the agent to its list. `games: null` plays all of the protocol's games.
methods:
  vanilla_gradients:
    agents: [agent1, agent2]
    settings: {output: score}
    deletion: {games: null, block: 10, closed_loop_checks: [], offline_checks: [], stop_at_threshold: true, extra_percentages: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9, 2, 2.1, 2.2, 2.3, 2.4, 2.5, 2.6, 2.7, 2.8, 2.9, 3, 3.1, 3.2, 3.3, 3.4, 3.5, 3.6, 3.7, 3.8, 3.9, 4, 4.1, 4.2, 4.3, 4.4, 4.5, 4.6, 4.7, 4.8, 4.9, 5, 5.1, 5.2, 5.3, 5.4, 5.5, 5.6, 5.7, 5.8, 5.9, 6, 6.1, 6.2, 6.3, 6.4, 6.5, 6.6, 6.7, 6.8, 6.9, 7, 7.1, 7.2, 7.3, 7.4, 7.5, 7.6, 7.7, 7.8, 7.9, 8, 8.1, 8.2, 8.3, 8.4, 8.5, 8.6, 8.7, 8.8, 8.9, 9, 9.1, 9.2, 9.3, 9.4, 9.5, 9.6, 9.7, 9.8, 9.9, 10]}
  smoothgrad:
    agents: [agent1, agent2]
    settings: {copies: 50, sigma: 0.15, output: score, objective: thesis_loss}
    deletion: {games: null, block: 1, closed_loop_checks: [], offline_checks: [], stop_at_threshold: true}
  gradcam:
    agents: [agent1, agent2]
    settings: {relu: false, output: score, objective: thesis_loss}
    deletion: {games: null, block: 10, closed_loop_checks: [], offline_checks: [], stop_at_threshold: true, extra_percentages: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9, 2, 2.1, 2.2, 2.3, 2.4, 2.5, 2.6, 2.7, 2.8, 2.9, 3, 3.1, 3.2, 3.3, 3.4, 3.5, 3.6, 3.7, 3.8, 3.9, 4, 4.1, 4.2, 4.3, 4.4, 4.5, 4.6, 4.7, 4.8, 4.9, 5, 5.1, 5.2, 5.3, 5.4, 5.5, 5.6, 5.7, 5.8, 5.9, 6, 6.1, 6.2, 6.3, 6.4, 6.5, 6.6, 6.7, 6.8, 6.9, 7, 7.1, 7.2, 7.3, 7.4, 7.5, 7.6, 7.7, 7.8, 7.9, 8, 8.1, 8.2, 8.3, 8.4, 8.5, 8.6, 8.7, 8.8, 8.9, 9, 9.1, 9.2, 9.3, 9.4, 9.5, 9.6, 9.7, 9.8, 9.9, 10]}
  guided_gradcam:
    agents: [agent1, agent2]
    settings: {guide: vanilla_gradients, output: score, objective: thesis_loss}
    deletion: {games: null, block: 10, closed_loop_checks: [], offline_checks: [], stop_at_threshold: true, extra_percentages: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9, 2, 2.1, 2.2, 2.3, 2.4, 2.5, 2.6, 2.7, 2.8, 2.9, 3, 3.1, 3.2, 3.3, 3.4, 3.5, 3.6, 3.7, 3.8, 3.9, 4, 4.1, 4.2, 4.3, 4.4, 4.5, 4.6, 4.7, 4.8, 4.9, 5, 5.1, 5.2, 5.3, 5.4, 5.5, 5.6, 5.7, 5.8, 5.9, 6, 6.1, 6.2, 6.3, 6.4, 6.5, 6.6, 6.7, 6.8, 6.9, 7, 7.1, 7.2, 7.3, 7.4, 7.5, 7.6, 7.7, 7.8, 7.9, 8, 8.1, 8.2, 8.3, 8.4, 8.5, 8.6, 8.7, 8.8, 8.9, 9, 9.1, 9.2, 9.3, 9.4, 9.5, 9.6, 9.7, 9.8, 9.9, 10]}
  lrp:
    agents: [agent1, agent2]
    settings: {first_layer: ones, output: score}
    deletion: {games: null, block: 10, closed_loop_checks: [], offline_checks: [], stop_at_threshold: true, extra_percentages: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9, 2, 2.1, 2.2, 2.3, 2.4, 2.5, 2.6, 2.7, 2.8, 2.9, 3, 3.1, 3.2, 3.3, 3.4, 3.5, 3.6, 3.7, 3.8, 3.9, 4, 4.1, 4.2, 4.3, 4.4, 4.5, 4.6, 4.7, 4.8, 4.9, 5, 5.1, 5.2, 5.3, 5.4, 5.5, 5.6, 5.7, 5.8, 5.9, 6, 6.1, 6.2, 6.3, 6.4, 6.5, 6.6, 6.7, 6.8, 6.9, 7, 7.1, 7.2, 7.3, 7.4, 7.5, 7.6, 7.7, 7.8, 7.9, 8, 8.1, 8.2, 8.3, 8.4, 8.5, 8.6, 8.7, 8.8, 8.9, 9, 9.1, 9.2, 9.3, 9.4, 9.5, 9.6, 9.7, 9.8, 9.9, 10]}
  lrp_epsilon:  # a variant: a method with other settings
    method: lrp
    agents: []
    settings: {first_layer: epsilon, output: score}
    deletion: {games: null, block: 15, closed_loop_checks: [], offline_checks: []}
  lime_quickshift:
    agents: [agent1, agent2]
    settings: {samples: 1000, frame: oldest, output: score}
    deletion: {games: null, block: 1, closed_loop_checks: [], offline_checks: [], stop_at_threshold: true}
  lime_felzenszwalb:
    agents: [agent1, agent2]
    settings: {samples: 1000, frame: oldest, output: score}
    deletion: {games: null, block: 1, closed_loop_checks: [], offline_checks: [], stop_at_threshold: true}
  rise:
    agents: [agent1, agent2]
    settings: {masks: 8000, cells: 10, estimator: plain, output: score}
    deletion: {games: null, block: 1, closed_loop_checks: [], offline_checks: [], stop_at_threshold: true}
  greydanus:
    agents: []
    settings: {stride: 10, target: value}
    deletion: {games: 2, block: 3, closed_loop_checks: [], offline_checks: []}
  iyer:
    agents: []
    settings: {stride: 10, perturbation: blur, output: score}
    deletion: {games: 2, block: 3, closed_loop_checks: [], offline_checks: []}
  sarfa:
    agents: []
    settings: {stride: 10}
    deletion: {games: 2, block: 3, closed_loop_checks: [], offline_checks: []}
  advantage:
    agents: []
    settings: {stride: 10, softmax: true}
    deletion: {games: 2, block: 3, closed_loop_checks: [], offline_checks: []}
  integrated_gradients:
    agents: []
    settings: {steps: 8, output: score}
    deletion: {games: 5, block: 8, closed_loop_checks: [], offline_checks: []}
  gradient_shap:
    agents: []
    settings: {samples: 8, output: score}
    deletion: {games: 5, block: 8, closed_loop_checks: [], offline_checks: []}
  guided_backprop:
    agents: []
    settings: {output: score}
    deletion: {games: null, block: 15, closed_loop_checks: [], offline_checks: []}
  occlusion:
    agents: []
    settings: {window: 8, stride: 4, output: score}
    deletion: {games: 2, block: 3, closed_loop_checks: [], offline_checks: []}
  fusion:
    agents: []
    settings: {first: lrp, second: rise, second_settings: {masks: 128}}
    deletion: {games: 2, block: 3, closed_loop_checks: [], offline_checks: []}
  random:
    agents: []
    settings: {}
    deletion: {games: null, block: 15, closed_loop_checks: [], offline_checks: []}
  random_foreground:
    agents: []
    settings: {}
    deletion: {games: null, block: 15, closed_loop_checks: [], offline_checks: []}
  motion:
    agents: []
    settings: {}
    deletion: {games: null, block: 15, closed_loop_checks: [], offline_checks: []}
  rise_centred:
    method: rise
    agents: [agent2]
    settings:
      masks: 2000
    deletion:
      games: null
      block: 1
      stop_at_threshold: true

# `mode` is shipped, continue or scratch.
agents:
  agent1:  # the thesis's weak player
    mode: shipped
    game: {rom: breakout, serve: FIRE, crop: [34, 194]}
    training:
      algorithm: double_dqn
      seed: 0
      steps: 4000000
      life_loss_ends_bootstrap: false
      learning_rate: 2.5e-4
      decay_share: 0.4
      return_steps: 3
      batch: 64
      update_every: 32
      buffer: 500000
      frame_differences: true
      dueling: true
      evaluate_every: 50000
      evaluation_games: 30
      stop_at_score: 38
  agent2:  # the thesis's strong player
    mode: shipped
    game: {rom: breakout, serve: FIRE, crop: [34, 194]}
    training:
      algorithm: double_dqn
      seed: 0
      steps: 6000000
      life_loss_ends_bootstrap: true
      learning_rate: 2.5e-4
      decay_share: 0.4
      return_steps: 3
      batch: 64
      update_every: 32
      buffer: 500000
      frame_differences: true
      dueling: true
  a3c_breakout:  # Yan's recurrent agent
    mode: shipped
    game: {rom: breakout, serve: FIRE, crop: [35, 195]}
    training:
      algorithm: actor_critic
      seed: 0
      steps: 5000000
      learning_rate: 7e-4
      decay_share: 0.4
      rollout: 10
      entropy_weight: 0.01
  a3c_space_invaders:  # the same, on the paper's other game
    mode: shipped
    game: {rom: space_invaders, crop: [35, 195]}
    training:
      algorithm: actor_critic
      seed: 0
      steps: 5000000
      learning_rate: 7e-4
      decay_share: 0.4
      rollout: 10
      entropy_weight: 0.01

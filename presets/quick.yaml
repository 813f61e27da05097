# The `quick` preset: the first run, 6 to 8 minutes on two recent cores. It plays short games, and the
# sampling methods use fewer samples and games than in the papers.

# Edit this file and run `dvc repro`. After adding a name or a key, run `atari-saliency dag` first.
# docs/params.md lists every key.

protocol:  # shared by all methods and both baselines
  percentages: [0.3, 2, 10]
  games: 10
  seed: 0
  step_limit: 300
  lead_in: 0
  idle_limit: 1000
  wait_frames: 15
  random_share: 0.1
  random_steps: 300

recording: {games: 2, steps: 300, spread: 32, clip: 32, random_games: 30}

verdict: {borrow: false}

# To run a method on an agent, add the agent to its list. `games: null` plays all of the protocol's games.
methods:
  vanilla_gradients:
    agents: [agent2]
    settings: {output: score}
    deletion: {games: null, block: 15, closed_loop_checks: [], offline_checks: []}
  smoothgrad:
    agents: [agent2]
    settings: {copies: 8, sigma: 0.15, output: score, objective: output}
    deletion: {games: 5, block: 8, closed_loop_checks: [], offline_checks: []}
  gradcam:
    agents: [agent2]
    settings: {relu: false, output: score, objective: output}
    deletion: {games: null, block: 15, closed_loop_checks: [], offline_checks: []}
  guided_gradcam:
    agents: [agent2]
    settings: {guide: vanilla_gradients, output: score, objective: output}
    deletion: {games: null, block: 15, closed_loop_checks: [], offline_checks: []}
  lrp:
    agents: [agent1, agent2]
    settings: {first_layer: ones, output: score}
    deletion: {games: null, block: 15, closed_loop_checks: [], offline_checks: []}
  lrp_epsilon:  # a variant: a method with other settings
    method: lrp
    agents: []
    settings: {first_layer: epsilon, output: score}
    deletion: {games: null, block: 15, closed_loop_checks: [], offline_checks: []}
  lime_quickshift:
    agents: [agent2]
    settings: {samples: 64, frame: newest, output: score}
    deletion: {games: 2, block: 3, closed_loop_checks: [], offline_checks: []}
  lime_felzenszwalb:
    agents: [agent2]
    settings: {samples: 64, frame: newest, output: score}
    deletion: {games: 2, block: 3, closed_loop_checks: [], offline_checks: []}
  rise:
    agents: [agent2]
    settings: {masks: 128, cells: 10, estimator: centred, output: score}
    deletion: {games: 2, block: 3, closed_loop_checks: [], offline_checks: []}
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
    agents: [agent2]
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
    agents: [agent1, agent2]
    settings: {}
    deletion: {games: null, block: 15, closed_loop_checks: [], offline_checks: []}
  random_foreground:
    agents: [agent2]
    settings: {}
    deletion: {games: null, block: 15, closed_loop_checks: [], offline_checks: []}
  motion:
    agents: [agent2]
    settings: {}
    deletion: {games: null, block: 15, closed_loop_checks: [], offline_checks: []}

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

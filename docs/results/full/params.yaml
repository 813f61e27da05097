# The `full` preset: every method on all four agents, with the further checks. The published rows took about
# 10 core-hours. They leave out some costly methods on the agents other than agent2, which take more.

# Edit this file and run `dvc repro`. After adding a name or a key, run `atari-saliency dag` first.
# docs/params.md lists every key.

protocol:  # shared by all methods and both baselines
  percentages: [0.1, 0.3, 1, 2, 3, 4, 10]
  games: 40
  seed: 1000
  step_limit: 200
  lead_in: 1500
  idle_limit: 1000
  wait_frames: 15
  random_share: 0.1
  random_steps: 300

recording: {games: 10, steps: 200, spread: 100, clip: 48, random_games: 1000}

verdict: {borrow: false}

# To run a method on an agent, add the agent to its list. `games: null` plays all of the protocol's games.
methods:
  vanilla_gradients:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {output: score}
    deletion: {games: null, block: 32, closed_loop_checks: {agent2: [least_first, insertion, blur_fill, changed_only]}, offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  smoothgrad:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {copies: 25, sigma: 0.15, output: score, objective: output}
    deletion: {games: {agent1: 5, agent2: 40, a3c_breakout: 5, a3c_space_invaders: 5}, block: 7, closed_loop_checks: [], offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  gradcam:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {relu: false, output: score, objective: output}
    deletion: {games: null, block: 32, closed_loop_checks: {agent2: [least_first, insertion, blur_fill, changed_only]}, offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  guided_gradcam:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {guide: vanilla_gradients, output: score, objective: output}
    deletion: {games: null, block: 32, closed_loop_checks: {agent2: [least_first, insertion, blur_fill, changed_only]}, offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  lrp:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {first_layer: ones, output: score}
    deletion: {games: null, block: 32, closed_loop_checks: {agent2: [least_first, insertion, blur_fill, changed_only]}, offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  lrp_epsilon:  # a variant: a method with other settings
    method: lrp
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {first_layer: epsilon, output: score}
    deletion: {games: null, block: 32, closed_loop_checks: {agent2: [least_first, insertion, blur_fill, changed_only]}, offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  lime_quickshift:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {samples: 256, frame: newest, output: score}
    deletion: {games: {agent1: 5, agent2: 15, a3c_breakout: 5, a3c_space_invaders: 5}, block: 7, closed_loop_checks: [], offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  lime_felzenszwalb:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {samples: 256, frame: newest, output: score}
    deletion: {games: {agent1: 5, agent2: 15, a3c_breakout: 5, a3c_space_invaders: 5}, block: 7, closed_loop_checks: [], offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  rise:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {masks: 512, cells: 10, estimator: centred, output: score}
    deletion: {games: {agent1: 5, agent2: 15, a3c_breakout: 5, a3c_space_invaders: 5}, block: 7, closed_loop_checks: [], offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  greydanus:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {stride: 5, target: value}
    deletion: {games: {agent1: 5, agent2: 15, a3c_breakout: 10, a3c_space_invaders: 20}, block: 7, closed_loop_checks: [], offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  iyer:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {stride: 5, perturbation: blur, output: score}
    deletion: {games: {agent1: 5, agent2: 15, a3c_breakout: 10, a3c_space_invaders: 20}, block: 7, closed_loop_checks: [], offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  sarfa:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {stride: 5}
    deletion: {games: {agent1: 5, agent2: 15, a3c_breakout: 10, a3c_space_invaders: 20}, block: 7, closed_loop_checks: [], offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  advantage:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {stride: 5, softmax: true}
    deletion: {games: {agent1: 5, agent2: 15, a3c_breakout: 10, a3c_space_invaders: 20}, block: 7, closed_loop_checks: [], offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  integrated_gradients:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {steps: 25, output: score}
    deletion: {games: {agent1: 5, agent2: 30, a3c_breakout: 5, a3c_space_invaders: 5}, block: 7, closed_loop_checks: [], offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  gradient_shap:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {samples: 25, output: score}
    deletion: {games: {agent1: 5, agent2: 30, a3c_breakout: 5, a3c_space_invaders: 5}, block: 7, closed_loop_checks: [], offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  guided_backprop:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {output: score}
    deletion: {games: null, block: 32, closed_loop_checks: {agent2: [least_first, insertion, blur_fill, changed_only]}, offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  occlusion:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {window: 8, stride: 4, output: score}
    deletion: {games: {agent1: 5, agent2: 10, a3c_breakout: 5, a3c_space_invaders: 5}, block: 7, closed_loop_checks: [], offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  fusion:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {first: lrp, second: rise, second_settings: {masks: 256}}
    deletion: {games: {agent1: 5, agent2: 10, a3c_breakout: 5, a3c_space_invaders: 5}, block: 7, closed_loop_checks: [], offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  random:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {}
    deletion: {games: null, block: 32, closed_loop_checks: {agent2: [least_first, insertion, blur_fill, changed_only]}, offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  random_foreground:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {}
    deletion: {games: null, block: 32, closed_loop_checks: {agent2: [least_first, insertion, blur_fill, changed_only]}, offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  motion:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {}
    deletion: {games: null, block: 32, closed_loop_checks: {agent2: [least_first, insertion, blur_fill, changed_only]}, offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]}
  vanilla_gradients_centred:
    method: vanilla_gradients
    agents: [agent2]
    settings:
      output: centred
    deletion:
      block: 32
      offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]
  gradcam_centred:
    method: gradcam
    agents: [agent2]
    settings:
      output: centred
    deletion:
      block: 32
      offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]
  guided_gradcam_centred:
    method: guided_gradcam
    agents: [agent2]
    settings:
      output: centred
    deletion:
      block: 32
      offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]
  guided_backprop_centred:
    method: guided_backprop
    agents: [agent2]
    settings:
      output: centred
    deletion:
      block: 32
      offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]
  lrp_centred:
    method: lrp
    agents: [agent2]
    settings:
      output: centred
    deletion:
      block: 32
      offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]
  lrp_epsilon_centred:
    method: lrp
    agents: [agent2]
    settings:
      first_layer: epsilon
      output: centred
    deletion:
      block: 32
      offline_checks: [least_first, insertion, blur_fill, changed_only, randomisation, stability]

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

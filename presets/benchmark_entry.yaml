# The `benchmark_entry` preset: the benchmark's agents and states for your own method alone. It runs no built-in
# method, and borrows the published rows that fit. Add your method, as docs/own-methods.md shows. A single-pass
# one takes some minutes.

assessment:
  agents: [
    agent2, dqn_pong, dqn_seaquest, dqn_ms_pacman, dqn_qbert, dqn_road_runner, dqn_space_invaders, a3c_space_invaders,
    ppo_door_key, cloned_car_racing, a3c_breakout, agent1, dqn_breakout_1, dqn_breakout_2, dqn_breakout_plain,
  ]
  games: 40
  seed: 130000  # Breakout's. Each other environment has its own, and so its own marks. Nothing was tuned on any of them
protocol: {percentages: [0.3, 2, 10], games: 24, seed: 140000, step_limit: 200, lead_in: 300}
audit: {agents: []}
recording: {games: 10, steps: 200, spread: 100, clip: 48}
verdict: {title: Your method in the benchmark, borrow: true}

# A stretch is the shortest from 200 steps on in which `atari-saliency pilot` finds a lead over a random policy of 10 standard errors.
agents:
  agent2:
    protocol: {lead_in: 1500}  # it breaks through the wall after about 1200 steps
  dqn_breakout_1:
    mode: shipped
    game: {rom: breakout, serve: FIRE, crop: [34, 194]}
    training: {steps: 1500000, seed: 1, exploration_steps: 100000, buffer: 300000}
  dqn_breakout_2:
    mode: shipped
    game: {rom: breakout, serve: FIRE, crop: [34, 194]}
    training: {steps: 1500000, seed: 2, exploration_steps: 100000, buffer: 300000}
  dqn_breakout_plain:
    mode: shipped
    game: {rom: breakout, serve: FIRE, crop: [34, 194]}
    training: {steps: 1500000, seed: 1, exploration_steps: 100000, buffer: 300000, frame_differences: false}
  a3c_space_invaders:
    assessment: {seed: 131000}
    protocol: {step_limit: 300}
  dqn_space_invaders:
    mode: shipped
    game: {rom: space_invaders, crop: [20, 196], max_pool: true, resize: area}
    training: &recipe {steps: 1300000, seed: 0, exploration_steps: 100000, buffer: 300000}
    assessment: {seed: 131000}
  dqn_pong:
    mode: shipped
    game: {rom: pong, crop: [34, 194], max_pool: true, resize: area}
    training: {steps: 1500000, seed: 0, exploration_steps: 100000, buffer: 300000}
    assessment: {seed: 132000}
  dqn_road_runner:
    mode: shipped
    game: {rom: road_runner, crop: [88, 184], max_pool: true, resize: area}
    training: *recipe
    assessment: {seed: 133000}
  dqn_seaquest:
    mode: shipped
    game: {rom: seaquest, crop: [22, 182], max_pool: true, resize: area}
    training: *recipe
    assessment: {seed: 134000}
  dqn_qbert:
    mode: shipped
    game: {rom: qbert, crop: [16, 206], max_pool: true, resize: area}
    training: {steps: 2500000, seed: 0, exploration_steps: 100000, buffer: 300000}
    assessment: {seed: 135000}
    protocol: {lead_in: 0}  # this gives a lead of 9, and only 800 steps would give 10
  dqn_ms_pacman:
    mode: shipped
    game: {rom: ms_pacman, crop: [2, 172], max_pool: true, resize: area}
    training: {steps: 1500000, seed: 0, exploration_steps: 100000, buffer: 300000}
    assessment: {seed: 136000}
  ppo_door_key:
    file: models/pretrained/ppo_door_key
    assessment: {seed: 137000}
    protocol: {lead_in: 0}
  cloned_car_racing:
    file: models/pretrained/cloned_car_racing
    assessment: {seed: 138000, steps: 400}  # its episodes are slow, and one bend is like another
    protocol: {games: 12, lead_in: 0}

methods:
  vanilla_gradients: &borrowed {agents: [], assessment: {games: 0}}
  smoothgrad: *borrowed
  gradcam: *borrowed
  guided_gradcam: *borrowed
  lrp: *borrowed
  lrp_epsilon: *borrowed
  lime_quickshift: *borrowed
  lime_felzenszwalb: *borrowed
  rise: *borrowed
  greydanus: *borrowed
  iyer: *borrowed
  sarfa: *borrowed
  advantage: *borrowed
  integrated_gradients: *borrowed
  integrated_gradients_centred: *borrowed
  integrated_gradients_centred_usual: *borrowed
  gradient_shap: *borrowed
  guided_backprop: *borrowed
  deconvnet: *borrowed
  guided_backprop_centred: *borrowed
  occlusion: *borrowed
  fusion: *borrowed
  verified_gradients: *borrowed
  deeplift: *borrowed
  deeplift_centred: *borrowed
  deeplift_centred_usual: *borrowed
  layercam: *borrowed
  object_shapley: *borrowed
  hsic: *borrowed
  extremal_perturbation: *borrowed
  learned_mask: *borrowed
  random: *borrowed
  random_foreground: *borrowed
  motion: *borrowed
  edges: *borrowed
  baseline_distance: *borrowed

# The `benchmark_entry` preset: the benchmark's agents and states for your own method alone. It runs no built-in
# method, and borrows the published rows that fit. Add your method, as docs/own-methods.md shows. A single-pass
# one takes some minutes, which docs/speed.md gives.

assessment:
  agents: [
    agent2, agent1, dqn_breakout_1, dqn_breakout_2, dqn_breakout_plain, a3c_breakout,
    a3c_space_invaders, dqn_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman,
  ]
  games: 24
  seed: 20000  # Breakout's. Each other game has its own, and so its own marks. No method was tuned on any of them
protocol:  # that of `full`, so that its rows on the Breakout agents can be borrowed
  percentages: [0.1, 0.3, 1, 2, 3, 4, 10]
  games: 40
  seed: 1000
  step_limit: 200
  lead_in: 1500
recording: {games: 10, steps: 200, spread: 100, clip: 48}
verdict: {title: Your method in the benchmark, borrow: true}

# A stretch is the shortest from 200 steps on in which `atari-saliency pilot` finds a lead over chance of 10 standard errors.
agents:
  dqn_breakout_1:
    mode: shipped
    game: {rom: breakout, serve: FIRE, crop: [34, 194]}
    training: {steps: 1500000, seed: 1, exploration_steps: 100000, buffer: 300000}
    protocol: &short {percentages: [0.3, 2, 10], games: 24, lead_in: 300, step_limit: 200}
  dqn_breakout_2:
    mode: shipped
    game: {rom: breakout, serve: FIRE, crop: [34, 194]}
    training: {steps: 1500000, seed: 2, exploration_steps: 100000, buffer: 300000}
  dqn_breakout_plain:
    mode: shipped
    game: {rom: breakout, serve: FIRE, crop: [34, 194]}
    training: {steps: 1500000, seed: 1, exploration_steps: 100000, buffer: 300000, frame_differences: false}
    protocol: *short
  a3c_space_invaders:
    assessment: {seed: 21000}
    protocol: {percentages: [0.3, 2, 10], games: 24, lead_in: 300, step_limit: 300}
  dqn_space_invaders:
    mode: shipped
    game: {rom: space_invaders, crop: [20, 196], max_pool: true, resize: area}
    training: &recipe {steps: 1300000, seed: 0, exploration_steps: 100000, buffer: 300000}
    assessment: {seed: 21000}
  dqn_pong:
    mode: shipped
    game: {rom: pong, crop: [34, 194], max_pool: true, resize: area}
    training: {steps: 1500000, seed: 0, exploration_steps: 100000, buffer: 300000}
    assessment: {seed: 22000}
    protocol: *short
  dqn_road_runner:
    mode: shipped
    game: {rom: road_runner, crop: [88, 184], max_pool: true, resize: area}
    training: *recipe
    assessment: {seed: 23000}
    protocol: *short
  dqn_seaquest:
    mode: shipped
    game: {rom: seaquest, crop: [22, 182], max_pool: true, resize: area}
    training: *recipe
    assessment: {seed: 24000}
    protocol: *short
  dqn_qbert:
    mode: shipped
    game: {rom: qbert, crop: [16, 206], max_pool: true, resize: area}
    training: &brief {steps: 330000, seed: 0, exploration_steps: 100000, buffer: 300000}
    assessment: {seed: 25000}
    protocol: {percentages: [0.3, 2, 10], games: 24, lead_in: 0, step_limit: 300}  # its games are too short for a lead-in
  dqn_ms_pacman:
    mode: shipped
    game: {rom: ms_pacman, crop: [2, 172], max_pool: true, resize: area}
    training: *brief
    assessment: {seed: 26000}
    protocol: *short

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
  gradient_shap: *borrowed
  guided_backprop: *borrowed
  deconvnet: *borrowed
  guided_backprop_centred: *borrowed
  occlusion: *borrowed
  fusion: *borrowed
  verified_gradients: *borrowed
  deeplift: *borrowed
  deeplift_centred: *borrowed
  layercam: *borrowed
  object_shapley: *borrowed
  hsic: *borrowed
  extremal_perturbation: *borrowed
  learned_mask: *borrowed
  random: *borrowed
  random_foreground: *borrowed
  motion: *borrowed
  edges: *borrowed

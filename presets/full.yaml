# The `full` preset: every method on all four agents, with the further checks. The published rows took about
# 10 core-hours. They leave out some costly methods on the agents other than agent2, which take more.

assessment: {agents: []}
audit: {agents: []}
protocol:
  fill: grey  # as in the thesis, where the default is `usual`
  merge_actions: false
  percentages: [0.1, 0.3, 1, 2, 3, 4, 10]
  games: 40
  seed: 1000
  step_limit: 200
  lead_in: 1500  # agent2 breaks through the wall after about 1200 steps
recording: {games: 10, steps: 200, spread: 100, clip: 48, random_games: 1000}
verdict: {title: Closed-loop deletion on four agents}
methods:
  vanilla_gradients:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    deletion:
      block: 32
      offline_checks: &offline [least_first, insertion, blur_fill, changed_only, randomisation, stability]
      closed_loop_checks: &closed_loop {agent2: [least_first, insertion, blur_fill, changed_only]}
  gradcam:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    deletion:
      block: 32
      offline_checks: *offline
      closed_loop_checks: *closed_loop
  guided_gradcam:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    deletion:
      block: 32
      offline_checks: *offline
      closed_loop_checks: *closed_loop
  guided_backprop:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    deletion:
      block: 32
      offline_checks: *offline
      closed_loop_checks: *closed_loop
  lrp:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    deletion:
      block: 32
      offline_checks: *offline
      closed_loop_checks: *closed_loop
  lrp_epsilon:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    deletion:
      block: 32
      offline_checks: *offline
      closed_loop_checks: *closed_loop
  random:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    deletion:
      block: 32
      offline_checks: *offline
      closed_loop_checks: *closed_loop
  random_foreground:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    deletion:
      block: 32
      offline_checks: *offline
      closed_loop_checks: *closed_loop
  motion:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    deletion:
      block: 32
      offline_checks: *offline
      closed_loop_checks: *closed_loop
  smoothgrad:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {copies: 25}
    deletion:
      games: {agent1: 5, agent2: 40, a3c_breakout: 5, a3c_space_invaders: 5}
      block: 7
      offline_checks: *offline
  integrated_gradients:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {steps: 25}
    deletion:
      games: {agent1: 5, agent2: 30, a3c_breakout: 5, a3c_space_invaders: 5}
      block: 7
      offline_checks: *offline
  gradient_shap:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {samples: 25}
    deletion:
      games: {agent1: 5, agent2: 30, a3c_breakout: 5, a3c_space_invaders: 5}
      block: 7
      offline_checks: *offline
  lime_quickshift:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {samples: 256}
    deletion:
      games: {agent1: 5, agent2: 15, a3c_breakout: 5, a3c_space_invaders: 5}
      block: 7
      offline_checks: *offline
  lime_felzenszwalb:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {samples: 256}
    deletion:
      games: {agent1: 5, agent2: 15, a3c_breakout: 5, a3c_space_invaders: 5}
      block: 7
      offline_checks: *offline
  rise:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {masks: 512}
    deletion:
      games: {agent1: 5, agent2: 15, a3c_breakout: 5, a3c_space_invaders: 5}
      block: 7
      offline_checks: *offline
  greydanus:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {stride: 5}
    deletion: &blur_probe
      games: {agent1: 5, agent2: 15, a3c_breakout: 10, a3c_space_invaders: 20}
      block: 7
      offline_checks: *offline
  iyer:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {stride: 5}
    deletion: *blur_probe
  sarfa:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {stride: 5}
    deletion: *blur_probe
  advantage:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {stride: 5}
    deletion: *blur_probe
  occlusion:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {stride: 4}
    deletion:
      games: {agent1: 5, agent2: 10, a3c_breakout: 5, a3c_space_invaders: 5}
      block: 7
      offline_checks: *offline
  fusion:
    agents: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    settings: {second_settings: {masks: 256}}
    deletion:
      games: {agent1: 5, agent2: 10, a3c_breakout: 5, a3c_space_invaders: 5}
      block: 7
      offline_checks: *offline
  vanilla_gradients_centred:
    method: vanilla_gradients
    agents: [agent2]
    settings: {output: centred}
    deletion: {block: 32, offline_checks: *offline}
  gradcam_centred:
    method: gradcam
    agents: [agent2]
    settings: {output: centred}
    deletion: {block: 32, offline_checks: *offline}
  guided_gradcam_centred:
    method: guided_gradcam
    agents: [agent2]
    settings: {output: centred}
    deletion: {block: 32, offline_checks: *offline}
  guided_backprop_centred:
    method: guided_backprop
    agents: [agent2]
    settings: {output: centred}
    deletion: {block: 32, offline_checks: *offline}
  lrp_centred:
    method: lrp
    agents: [agent2]
    settings: {output: centred}
    deletion: {block: 32, offline_checks: *offline}
  lrp_epsilon_centred:
    method: lrp
    agents: [agent2]
    settings: {first_layer: epsilon, output: centred}
    deletion: {block: 32, offline_checks: *offline}
  verified_gradients: {agents: []}

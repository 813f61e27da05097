# The `architectures` preset: Ms. Pac-Man under three networks, a DQN, an IMPALA ResNet and a vision transformer. It
# borrows the DQN's rows from the benchmark, and takes about 2 core-hours.

extends: benchmark_entry
assessment: {agents: [dqn_ms_pacman, impala_ms_pacman, vit_ms_pacman]}
verdict: {title: One environment under three architectures, borrow: true}

agents:
  impala_ms_pacman: {file: models/pretrained/impala_ms_pacman, assessment: {seed: 136000}}
  vit_ms_pacman: {file: models/pretrained/vit_ms_pacman, assessment: {seed: 136000}}

methods:
  # The controls, the leaders and attention rollout also play in closed loop on the transformer.
  random: &plays
    agents: [vit_ms_pacman]
    assessment: &new_agents {games: {dqn_ms_pacman: 0}, states: 8}
    deletion: {block: 8}
  random_foreground: *plays
  motion: *plays
  edges: *plays
  baseline_distance: {agents: [vit_ms_pacman], assessment: {games: 40}, deletion: {block: 8}}
  deeplift_centred_usual: *plays
  attention_rollout: *plays
  verified_gradients: {agents: [vit_ms_pacman], assessment: *new_agents, deletion: {games: 12, block: 4}}
  integrated_gradients_centred_usual:
    agents: [vit_ms_pacman]
    assessment: *new_agents
    settings: {steps: 50}
    deletion: {games: 12, block: 4}

  attention: &assessed {agents: [], assessment: *new_agents}
  gradient_rollout: *assessed
  vanilla_gradients: *assessed
  gradcam: *assessed
  guided_gradcam: *assessed
  layercam: *assessed
  guided_backprop: *assessed
  guided_backprop_centred: *assessed
  deconvnet: *assessed
  lrp: *assessed
  lrp_epsilon: *assessed
  deeplift: *assessed
  deeplift_centred: *assessed
  smoothgrad: {settings: {copies: 25}, assessment: *new_agents}

  # These cost hundreds of passes a map, and get half of each episode's states.
  lime_quickshift: &lime {settings: {samples: 256}, assessment: &half {games: {dqn_ms_pacman: 0}, states: 4}}
  lime_felzenszwalb: *lime
  rise: {settings: {masks: 512}, assessment: *half}
  advantage: {settings: {stride: 5}, assessment: *half}
  sarfa: {settings: {stride: 5}, assessment: *half}

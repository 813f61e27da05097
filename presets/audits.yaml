# The `audits` preset: what each shipped agent depends on. It runs no saliency method, and takes about 3 core-hours.

extends: benchmark_entry
assessment: {agents: []}
audit:
  agents: [
    agent2, agent1, dqn_breakout_1, dqn_breakout_2, dqn_breakout_plain, a3c_breakout, a3c_space_invaders,
    dqn_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing,
    impala_ms_pacman, vit_ms_pacman,
  ]
  games: 32
  grid: 3
  seed: 150000
verdict: {borrow: false}
agents:
  impala_ms_pacman: {file: models/pretrained/impala_ms_pacman}
  vit_ms_pacman: {file: models/pretrained/vit_ms_pacman}

# The `thesis_training` preset: `thesis`, on two agents trained from nothing with the thesis's own recipe
# (its figure 5.3). About 100 core-hours and 8 GB of memory for each agent, and then the hours of `thesis`.

extends: thesis
agents:
  agent1: &thesis_recipe
    mode: scratch
    training:
      steps: 30000000
      parallel_games: 1
      wait_frames: 0
      learning_rate: 1.0e-5
      decay_share: 0
      adam_epsilon: 1.0e-7
      return_steps: 1
      batch: 32
      update_every: 4
      target_every: 2500
      buffer: 1000000
      learning_starts: 50000
      exploration_final: 0.1
      exploration_steps: 1000000
      frame_differences: false
      dueling: false
      bfloat16: false
      evaluate_every: 100000
      evaluation_games: 1
      stop_at_score: null
  agent2: *thesis_recipe

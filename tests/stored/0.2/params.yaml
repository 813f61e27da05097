protocol: {percentages: [0.1, 2], games: 6, step_limit: 150, lead_in: 20}
recording: {games: 2, steps: 20, spread: 4, clip: 2, random_games: 2}
methods:
  lower:
    method: own:lower_half
    agents: [follower]
    settings: {top: 32}
    deletion: {games: 5, block: 4, offline_checks: [insertion]}
agents:
  follower: {file: "own:follow", game: {rom: breakout}}
  trained:
    mode: scratch
    game: {rom: breakout, serve: FIRE, size: 36}
    training: {steps: 200, parallel_games: 2, buffer: 100, learning_starts: 50, evaluation_games: 1,
      evaluation_steps: 20, score_games: 1}
assessment: {agents: [follower], games: 6, steps: 100, states: 4, percentages: [1, 10], plants: []}

# The `upper_right_bricks` preset: do the thesis's two agents rely on the upper right bricks, and more than on their
# mirror image? Each region is one half of the top three lines of bricks. It takes about 15 core-minutes.

extends: benchmark_entry
assessment: {agents: []}
audit:
  agents: [agent2, agent1]
  games: 64
  seed: 160000
  regions: {upper left bricks: [12, 4, 22, 42], upper right bricks: [12, 42, 22, 80]}
  only: [upper left bricks, upper right bricks]
verdict: {borrow: false}

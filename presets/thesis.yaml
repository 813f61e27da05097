# The `thesis` preset: Helmboldt's own method settings and protocol, on the shipped agents. One whole episode
# a point, stopping at the first that reaches the threshold. It took 1.7 core-hours on a Zen 5, and
# would take hours more if RISE did not end agent2's first episode early.

assessment: {agents: []}
audit: {agents: []}
protocol:
  fill: grey  # as in the thesis, where the default is `usual`
  merge_actions: false
  percentages: [1, 2, 3, 4]
  games: 1
  step_limit: 10000
  wait_frames: 0
  random_share: 0
recording: {games: 1, steps: 2000, spread: 64, clip: 32, random_games: 1000}
verdict: {title: The thesis's protocol}
methods:
  vanilla_gradients:
    agents: &both [agent1, agent2]
    deletion: &fine
      games: null
      block: 10
      stop_at_threshold: true
      extra_percentages: [
        0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9, 2, 2.1,
        2.2, 2.3, 2.4, 2.5, 2.6, 2.7, 2.8, 2.9, 3, 3.1, 3.2, 3.3, 3.4, 3.5, 3.6, 3.7, 3.8, 3.9, 4, 4.1, 4.2,
        4.3, 4.4, 4.5, 4.6, 4.7, 4.8, 4.9, 5, 5.1, 5.2, 5.3, 5.4, 5.5, 5.6, 5.7, 5.8, 5.9, 6, 6.1, 6.2, 6.3,
        6.4, 6.5, 6.6, 6.7, 6.8, 6.9, 7, 7.1, 7.2, 7.3, 7.4, 7.5, 7.6, 7.7, 7.8, 7.9, 8, 8.1, 8.2, 8.3, 8.4,
        8.5, 8.6, 8.7, 8.8, 8.9, 9, 9.1, 9.2, 9.3, 9.4, 9.5, 9.6, 9.7, 9.8, 9.9, 10]
  gradcam: {agents: *both, settings: {objective: thesis_loss}, deletion: *fine}
  guided_gradcam: {agents: *both, settings: {objective: thesis_loss}, deletion: *fine}
  lrp: {agents: *both, deletion: *fine}
  smoothgrad:
    agents: *both
    settings: {copies: 50, objective: thesis_loss}
    deletion: &coarse {games: null, block: 1, stop_at_threshold: true}
  lime_quickshift: {agents: *both, settings: {samples: 1000, frame: oldest, hide_with: black}, deletion: *coarse}
  lime_felzenszwalb: {agents: *both, settings: {samples: 1000, frame: oldest, hide_with: black}, deletion: *coarse}
  rise: {agents: *both, settings: {masks: 8000, estimator: plain, hide_with: black}, deletion: *coarse}
  rise_centred:  # not in the thesis: does what plain RISE shows survive without its noise?
    method: rise
    agents: [agent2]
    settings: {masks: 2000}
    deletion: *coarse
  guided_backprop_centred: {agents: []}
  verified_gradients: {agents: []}
  random: {agents: []}
  random_foreground: {agents: []}
  motion: {agents: []}

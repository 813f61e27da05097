# The `entry` preset: rank your own method against the published study. It takes the protocol of `full`, runs
# no built-in method, and borrows their rows. Add your method, as docs/own-methods.md shows. A single-pass one
# takes some minutes, which docs/speed.md gives.

assessment: {agents: []}
audit: {agents: []}
protocol:
  fill: grey  # as in the thesis, where the default is `usual`
  merge_actions: false
  percentages: [0.1, 0.3, 1, 2, 3, 4, 10]
  games: 40
  seed: 1000
  step_limit: 200
  lead_in: 1500
recording: {games: 10, steps: 200, spread: 100, clip: 48}
verdict: {title: Your method in the published study, borrow: true}
methods:
  vanilla_gradients: {agents: []}
  smoothgrad: {agents: []}
  gradcam: {agents: []}
  guided_gradcam: {agents: []}
  lrp: {agents: []}
  lime_quickshift: {agents: []}
  lime_felzenszwalb: {agents: []}
  rise: {agents: []}
  guided_backprop_centred: {agents: []}
  verified_gradients: {agents: []}
  random: {agents: []}
  random_foreground: {agents: []}
  motion: {agents: []}

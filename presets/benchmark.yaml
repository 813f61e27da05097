# The `benchmark` preset: `trust` for every method on all shipped agents, and closed-loop deletion on one agent of
# each game. It takes about 13 core-hours.

extends: benchmark_entry
verdict: {title: The benchmark}

# The settings are those of `full`, whose rows on the Breakout agents are borrowed. So agent2 plays only what `full` lacks.
methods:
  random: &cheap  # also on two agents that differ only in `frame_differences`
    agents: [
      a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman,
      dqn_breakout_1, dqn_breakout_plain,
    ]
    assessment: &all_games {games: 24, states: 8}
    deletion: {block: 24}
  random_foreground: *cheap
  motion: *cheap
  vanilla_gradients: *cheap
  gradcam: *cheap
  guided_gradcam: *cheap
  guided_backprop: *cheap
  deconvnet: {assessment: *all_games}
  guided_backprop_centred: *cheap
  lrp: *cheap
  lrp_epsilon: *cheap
  edges: &cheap_and_new
    agents: &one_per_game [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman]
    assessment: *all_games
    deletion: {block: 24}
  deeplift: *cheap_and_new
  deeplift_centred: *cheap_and_new
  layercam: *cheap_and_new
  learned_mask: *cheap_and_new
  verified_gradients:
    agents: *one_per_game
    assessment: *all_games
    deletion: {games: {agent2: 40}, block: 8}
  integrated_gradients_centred:
    agents: *one_per_game
    settings: {steps: 50}
    assessment: *all_games
    deletion: {games: 24, block: 8}
  object_shapley_centred:  # the best perturbation method on the games that docs/verified-gradients.md uses
    method: object_shapley
    agents: *one_per_game
    settings: {output: centred}
    deletion: {games: 16, block: 4}
  greydanus: &blur_probe
    agents: [a3c_space_invaders]
    settings: {stride: 5}
    assessment: *all_games
    deletion: {games: 24, block: 4}
  iyer: *blur_probe
  sarfa: *blur_probe
  advantage: *blur_probe

  # These get `trust` alone.
  smoothgrad: {settings: {copies: 25}, assessment: *all_games}
  integrated_gradients: {settings: {steps: 25}, assessment: *all_games}
  gradient_shap: {settings: {samples: 25}, assessment: *all_games}
  lime_quickshift: {settings: {samples: 256}, assessment: *all_games}
  lime_felzenszwalb: {settings: {samples: 256}, assessment: *all_games}
  rise: {settings: {masks: 512}, assessment: *all_games}
  occlusion: {settings: {stride: 4}, assessment: *all_games}
  fusion: {settings: {second_settings: {masks: 256}}, assessment: *all_games}
  object_shapley: {settings: {samples: 512}, assessment: *all_games}
  hsic: {settings: {samples: 384}, assessment: *all_games}
  extremal_perturbation: {assessment: *all_games}
  sarfa_tuned: {method: sarfa, agents: [], settings: {radius: 2.5, sigma: 8}}
  vanilla_gradients_centred: {method: vanilla_gradients, agents: [], settings: {output: centred}}
  smoothgrad_centred: {method: smoothgrad, agents: [], settings: {copies: 25, output: centred}}
  gradcam_centred: {method: gradcam, agents: [], settings: {output: centred}}
  guided_gradcam_centred: {method: guided_gradcam, agents: [], settings: {output: centred}}
  layercam_centred: {method: layercam, agents: [], settings: {output: centred}}
  lrp_centred: {method: lrp, agents: [], settings: {output: centred}}
  lrp_epsilon_centred: {method: lrp, agents: [], settings: {first_layer: epsilon, output: centred}}
  gradient_shap_centred: {method: gradient_shap, agents: [], settings: {samples: 25, output: centred}}
  lime_quickshift_centred: {method: lime_quickshift, agents: [], settings: {samples: 256, output: centred}}
  lime_felzenszwalb_centred: {method: lime_felzenszwalb, agents: [], settings: {samples: 256, output: centred}}
  rise_centred: {method: rise, agents: [], settings: {masks: 512, output: centred}}
  iyer_centred: {method: iyer, agents: [], settings: {stride: 5, output: centred}}
  occlusion_centred: {method: occlusion, agents: [], settings: {stride: 4, output: centred}}
  hsic_centred: {method: hsic, agents: [], settings: {samples: 384, output: centred}}

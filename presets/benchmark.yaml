# The `benchmark` preset: `trust` for every method on all shipped agents, and closed-loop deletion on one agent of
# each environment. It takes about 10 core-hours, half of them in closed loop.

extends: benchmark_entry
verdict: {title: The benchmark, borrow: false}

methods:
  random: &cheap
    agents: &one_per_environment [agent2, a3c_space_invaders, dqn_pong, dqn_road_runner, dqn_seaquest, dqn_qbert, dqn_ms_pacman, ppo_door_key, cloned_car_racing]
    assessment: &all_games {games: 40, states: 8}
    deletion: {block: 24}
  random_foreground: *cheap
  motion: *cheap
  edges: *cheap
  baseline_distance: {assessment: *all_games}
  vanilla_gradients: *cheap
  gradcam: *cheap
  guided_gradcam: *cheap
  guided_backprop: *cheap
  guided_backprop_centred: *cheap
  lrp: *cheap
  lrp_epsilon: *cheap
  deeplift: *cheap
  deeplift_centred: *cheap
  layercam: *cheap
  verified_gradients:
    agents: *one_per_environment
    assessment: *all_games
    deletion: {games: null, block: 8}  # all of the protocol's episodes
  # The closest rivals of `verified_gradients`, from its own baseline.
  deeplift_centred_usual: *cheap
  integrated_gradients_centred_usual:
    agents: *one_per_environment
    assessment: *all_games
    settings: {steps: 50}
    deletion: {games: null, block: 8}
  rise_centred:
    method: rise
    agents: *one_per_environment
    settings: {masks: 512, output: centred}
    deletion: {games: 12, block: 4}

  # The thesis's costly methods play on its agent alone, which shows whether the fill changes its claims.
  smoothgrad: {agents: [agent2], settings: {copies: 25}, assessment: *all_games, deletion: {games: 24, block: 8}}
  lime_quickshift: &costly {agents: [agent2], settings: {samples: 256}, assessment: *all_games, deletion: {games: 12, block: 4}}
  lime_felzenszwalb: *costly
  rise: {agents: [agent2], settings: {masks: 512}, assessment: *all_games, deletion: {games: 12, block: 4}}

  # These get `trust` alone.
  deconvnet: {assessment: *all_games}
  learned_mask: {assessment: *all_games}
  greydanus: &blur_probe {settings: {stride: 5}, assessment: *all_games}
  iyer: *blur_probe
  sarfa: *blur_probe
  advantage: *blur_probe
  integrated_gradients: {settings: {steps: 50}, assessment: *all_games}
  integrated_gradients_centred: {settings: {steps: 50}, assessment: *all_games}
  gradient_shap: {settings: {samples: 25}, assessment: *all_games}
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
  iyer_centred: {method: iyer, agents: [], settings: {stride: 5, output: centred}}
  occlusion_centred: {method: occlusion, agents: [], settings: {stride: 4, output: centred}}
  object_shapley_centred: {method: object_shapley, agents: [], settings: {samples: 512, output: centred}}
  hsic_centred: {method: hsic, agents: [], settings: {samples: 384, output: centred}}

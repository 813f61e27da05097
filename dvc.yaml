# Written by `atari-saliency dag` from the names in params.yaml. Edit that file, not this one.
stages:
  check:
    cmd: python -m stages.check
    deps: [stages/check.py, params.yaml, atari_saliency, models/assessments, docs/results/papers]
    outs: [data/checked]
  train_agent1:
    cmd: python -m stages.train agent1
    deps: [stages/train.py, data/checked/train_agent1.json, models/pretrained/agent1]
    params: [agents.agent1.game, agents.agent1.mode, agents.agent1.training]
    outs: [models/agent1, data/plots/training/agent1.csv]
    plots: [plots/training/agent1.csv: {cache: false, template: plots/templates/training.json, x: step, y: score, title: Training of agent1}]
  train_agent2:
    cmd: python -m stages.train agent2
    deps: [stages/train.py, data/checked/train_agent2.json, models/pretrained/agent2]
    params: [agents.agent2.game, agents.agent2.mode, agents.agent2.training]
    outs: [models/agent2, data/plots/training/agent2.csv]
    plots: [plots/training/agent2.csv: {cache: false, template: plots/templates/training.json, x: step, y: score, title: Training of agent2}]
  train_a3c_breakout:
    cmd: python -m stages.train a3c_breakout
    deps: [stages/train.py, data/checked/train_a3c_breakout.json, models/pretrained/a3c_breakout]
    params: [agents.a3c_breakout.game, agents.a3c_breakout.mode, agents.a3c_breakout.training]
    outs: [models/a3c_breakout, data/plots/training/a3c_breakout.csv]
    plots: [plots/training/a3c_breakout.csv: {cache: false, template: plots/templates/training.json, x: step, y: score, title: Training of a3c_breakout}]
  train_a3c_space_invaders:
    cmd: python -m stages.train a3c_space_invaders
    deps: [stages/train.py, data/checked/train_a3c_space_invaders.json, models/pretrained/a3c_space_invaders]
    params: [agents.a3c_space_invaders.game, agents.a3c_space_invaders.mode, agents.a3c_space_invaders.training]
    outs: [models/a3c_space_invaders, data/plots/training/a3c_space_invaders.csv]
    plots: [plots/training/a3c_space_invaders.csv: {cache: false, template: plots/templates/training.json, x: step, y: score, title: Training of a3c_space_invaders}]
  record_episode:
    foreach: [agent1, agent2, a3c_breakout, a3c_space_invaders]
    do:
      cmd: python -m stages.record ${item}
      deps: [stages/record.py, 'data/checked/record_episode@${item}.json', 'models/${item}']
      params: [protocol, recording]
      outs: ['data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json']
  saliency_vanilla_gradients:
    foreach: ${methods.vanilla_gradients.agents}
    do:
      cmd: python -m stages.saliency vanilla_gradients ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_vanilla_gradients@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      outs: ['data/maps/${item}/vanilla_gradients.npz']
  deletion_vanilla_gradients:
    foreach: ${methods.vanilla_gradients.agents}
    do:
      cmd: python -m stages.deletion vanilla_gradients ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_vanilla_gradients@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/vanilla_gradients.npz']
      outs: ['data/rows/${item}/vanilla_gradients.json', 'data/examples/${item}/vanilla_gradients.npz']
  saliency_smoothgrad:
    foreach: ${methods.smoothgrad.agents}
    do:
      cmd: python -m stages.saliency smoothgrad ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_smoothgrad@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      params: [methods.smoothgrad.settings]
      outs: ['data/maps/${item}/smoothgrad.npz']
  deletion_smoothgrad:
    foreach: ${methods.smoothgrad.agents}
    do:
      cmd: python -m stages.deletion smoothgrad ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_smoothgrad@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/smoothgrad.npz']
      params: [methods.smoothgrad.settings, methods.smoothgrad.deletion]
      outs: ['data/rows/${item}/smoothgrad.json', 'data/examples/${item}/smoothgrad.npz']
  saliency_gradcam:
    foreach: ${methods.gradcam.agents}
    do:
      cmd: python -m stages.saliency gradcam ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_gradcam@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      outs: ['data/maps/${item}/gradcam.npz']
  deletion_gradcam:
    foreach: ${methods.gradcam.agents}
    do:
      cmd: python -m stages.deletion gradcam ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_gradcam@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/gradcam.npz']
      outs: ['data/rows/${item}/gradcam.json', 'data/examples/${item}/gradcam.npz']
  saliency_guided_gradcam:
    foreach: ${methods.guided_gradcam.agents}
    do:
      cmd: python -m stages.saliency guided_gradcam ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_guided_gradcam@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      outs: ['data/maps/${item}/guided_gradcam.npz']
  deletion_guided_gradcam:
    foreach: ${methods.guided_gradcam.agents}
    do:
      cmd: python -m stages.deletion guided_gradcam ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_guided_gradcam@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/guided_gradcam.npz']
      outs: ['data/rows/${item}/guided_gradcam.json', 'data/examples/${item}/guided_gradcam.npz']
  saliency_lrp:
    foreach: ${methods.lrp.agents}
    do:
      cmd: python -m stages.saliency lrp ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_lrp@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      outs: ['data/maps/${item}/lrp.npz']
  deletion_lrp:
    foreach: ${methods.lrp.agents}
    do:
      cmd: python -m stages.deletion lrp ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_lrp@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/lrp.npz']
      outs: ['data/rows/${item}/lrp.json', 'data/examples/${item}/lrp.npz']
  saliency_lrp_epsilon:
    foreach: ${methods.lrp_epsilon.agents}
    do:
      cmd: python -m stages.saliency lrp_epsilon ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_lrp_epsilon@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      params: [methods.lrp_epsilon.method, methods.lrp_epsilon.settings]
      outs: ['data/maps/${item}/lrp_epsilon.npz']
  deletion_lrp_epsilon:
    foreach: ${methods.lrp_epsilon.agents}
    do:
      cmd: python -m stages.deletion lrp_epsilon ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_lrp_epsilon@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/lrp_epsilon.npz']
      params: [methods.lrp_epsilon.method, methods.lrp_epsilon.settings]
      outs: ['data/rows/${item}/lrp_epsilon.json', 'data/examples/${item}/lrp_epsilon.npz']
  saliency_lime_quickshift:
    foreach: ${methods.lime_quickshift.agents}
    do:
      cmd: python -m stages.saliency lime_quickshift ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_lime_quickshift@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      params: [methods.lime_quickshift.settings]
      outs: ['data/maps/${item}/lime_quickshift.npz']
  deletion_lime_quickshift:
    foreach: ${methods.lime_quickshift.agents}
    do:
      cmd: python -m stages.deletion lime_quickshift ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_lime_quickshift@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/lime_quickshift.npz']
      params: [methods.lime_quickshift.settings, methods.lime_quickshift.deletion]
      outs: ['data/rows/${item}/lime_quickshift.json', 'data/examples/${item}/lime_quickshift.npz']
  saliency_lime_felzenszwalb:
    foreach: ${methods.lime_felzenszwalb.agents}
    do:
      cmd: python -m stages.saliency lime_felzenszwalb ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_lime_felzenszwalb@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      params: [methods.lime_felzenszwalb.settings]
      outs: ['data/maps/${item}/lime_felzenszwalb.npz']
  deletion_lime_felzenszwalb:
    foreach: ${methods.lime_felzenszwalb.agents}
    do:
      cmd: python -m stages.deletion lime_felzenszwalb ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_lime_felzenszwalb@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/lime_felzenszwalb.npz']
      params: [methods.lime_felzenszwalb.settings, methods.lime_felzenszwalb.deletion]
      outs: ['data/rows/${item}/lime_felzenszwalb.json', 'data/examples/${item}/lime_felzenszwalb.npz']
  saliency_rise:
    foreach: ${methods.rise.agents}
    do:
      cmd: python -m stages.saliency rise ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_rise@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      params: [methods.rise.settings]
      outs: ['data/maps/${item}/rise.npz']
  deletion_rise:
    foreach: ${methods.rise.agents}
    do:
      cmd: python -m stages.deletion rise ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_rise@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/rise.npz']
      params: [methods.rise.settings, methods.rise.deletion]
      outs: ['data/rows/${item}/rise.json', 'data/examples/${item}/rise.npz']
  saliency_greydanus:
    foreach: ${methods.greydanus.agents}
    do:
      cmd: python -m stages.saliency greydanus ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_greydanus@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      params: [methods.greydanus.settings]
      outs: ['data/maps/${item}/greydanus.npz']
  deletion_greydanus:
    foreach: ${methods.greydanus.agents}
    do:
      cmd: python -m stages.deletion greydanus ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_greydanus@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/greydanus.npz']
      params: [methods.greydanus.settings, methods.greydanus.deletion]
      outs: ['data/rows/${item}/greydanus.json', 'data/examples/${item}/greydanus.npz']
  saliency_iyer:
    foreach: ${methods.iyer.agents}
    do:
      cmd: python -m stages.saliency iyer ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_iyer@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      params: [methods.iyer.settings]
      outs: ['data/maps/${item}/iyer.npz']
  deletion_iyer:
    foreach: ${methods.iyer.agents}
    do:
      cmd: python -m stages.deletion iyer ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_iyer@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/iyer.npz']
      params: [methods.iyer.settings, methods.iyer.deletion]
      outs: ['data/rows/${item}/iyer.json', 'data/examples/${item}/iyer.npz']
  saliency_sarfa:
    foreach: ${methods.sarfa.agents}
    do:
      cmd: python -m stages.saliency sarfa ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_sarfa@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      params: [methods.sarfa.settings]
      outs: ['data/maps/${item}/sarfa.npz']
  deletion_sarfa:
    foreach: ${methods.sarfa.agents}
    do:
      cmd: python -m stages.deletion sarfa ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_sarfa@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/sarfa.npz']
      params: [methods.sarfa.settings, methods.sarfa.deletion]
      outs: ['data/rows/${item}/sarfa.json', 'data/examples/${item}/sarfa.npz']
  saliency_advantage:
    foreach: ${methods.advantage.agents}
    do:
      cmd: python -m stages.saliency advantage ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_advantage@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      params: [methods.advantage.settings]
      outs: ['data/maps/${item}/advantage.npz']
  deletion_advantage:
    foreach: ${methods.advantage.agents}
    do:
      cmd: python -m stages.deletion advantage ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_advantage@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/advantage.npz']
      params: [methods.advantage.settings, methods.advantage.deletion]
      outs: ['data/rows/${item}/advantage.json', 'data/examples/${item}/advantage.npz']
  saliency_integrated_gradients:
    foreach: ${methods.integrated_gradients.agents}
    do:
      cmd: python -m stages.saliency integrated_gradients ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_integrated_gradients@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      params: [methods.integrated_gradients.settings]
      outs: ['data/maps/${item}/integrated_gradients.npz']
  deletion_integrated_gradients:
    foreach: ${methods.integrated_gradients.agents}
    do:
      cmd: python -m stages.deletion integrated_gradients ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_integrated_gradients@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/integrated_gradients.npz']
      params: [methods.integrated_gradients.settings, methods.integrated_gradients.deletion]
      outs: ['data/rows/${item}/integrated_gradients.json', 'data/examples/${item}/integrated_gradients.npz']
  saliency_integrated_gradients_centred:
    foreach: ${methods.integrated_gradients_centred.agents}
    do:
      cmd: python -m stages.saliency integrated_gradients_centred ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_integrated_gradients_centred@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      params: [methods.integrated_gradients_centred.method, methods.integrated_gradients_centred.settings]
      outs: ['data/maps/${item}/integrated_gradients_centred.npz']
  deletion_integrated_gradients_centred:
    foreach: ${methods.integrated_gradients_centred.agents}
    do:
      cmd: python -m stages.deletion integrated_gradients_centred ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_integrated_gradients_centred@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/integrated_gradients_centred.npz']
      params: [methods.integrated_gradients_centred.method, methods.integrated_gradients_centred.settings]
      outs: ['data/rows/${item}/integrated_gradients_centred.json', 'data/examples/${item}/integrated_gradients_centred.npz']
  saliency_integrated_gradients_centred_usual:
    foreach: ${methods.integrated_gradients_centred_usual.agents}
    do:
      cmd: python -m stages.saliency integrated_gradients_centred_usual ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_integrated_gradients_centred_usual@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      params: [methods.integrated_gradients_centred_usual.method, methods.integrated_gradients_centred_usual.settings]
      outs: ['data/maps/${item}/integrated_gradients_centred_usual.npz']
  deletion_integrated_gradients_centred_usual:
    foreach: ${methods.integrated_gradients_centred_usual.agents}
    do:
      cmd: python -m stages.deletion integrated_gradients_centred_usual ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_integrated_gradients_centred_usual@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/integrated_gradients_centred_usual.npz']
      params: [methods.integrated_gradients_centred_usual.method, methods.integrated_gradients_centred_usual.settings]
      outs: ['data/rows/${item}/integrated_gradients_centred_usual.json', 'data/examples/${item}/integrated_gradients_centred_usual.npz']
  saliency_gradient_shap:
    foreach: ${methods.gradient_shap.agents}
    do:
      cmd: python -m stages.saliency gradient_shap ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_gradient_shap@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      params: [methods.gradient_shap.settings]
      outs: ['data/maps/${item}/gradient_shap.npz']
  deletion_gradient_shap:
    foreach: ${methods.gradient_shap.agents}
    do:
      cmd: python -m stages.deletion gradient_shap ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_gradient_shap@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/gradient_shap.npz']
      params: [methods.gradient_shap.settings, methods.gradient_shap.deletion]
      outs: ['data/rows/${item}/gradient_shap.json', 'data/examples/${item}/gradient_shap.npz']
  saliency_guided_backprop:
    foreach: ${methods.guided_backprop.agents}
    do:
      cmd: python -m stages.saliency guided_backprop ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_guided_backprop@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      outs: ['data/maps/${item}/guided_backprop.npz']
  deletion_guided_backprop:
    foreach: ${methods.guided_backprop.agents}
    do:
      cmd: python -m stages.deletion guided_backprop ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_guided_backprop@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/guided_backprop.npz']
      outs: ['data/rows/${item}/guided_backprop.json', 'data/examples/${item}/guided_backprop.npz']
  saliency_guided_backprop_centred:
    foreach: ${methods.guided_backprop_centred.agents}
    do:
      cmd: python -m stages.saliency guided_backprop_centred ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_guided_backprop_centred@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      params: [methods.guided_backprop_centred.method, methods.guided_backprop_centred.settings]
      outs: ['data/maps/${item}/guided_backprop_centred.npz']
  deletion_guided_backprop_centred:
    foreach: ${methods.guided_backprop_centred.agents}
    do:
      cmd: python -m stages.deletion guided_backprop_centred ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_guided_backprop_centred@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/guided_backprop_centred.npz']
      params: [methods.guided_backprop_centred.method, methods.guided_backprop_centred.settings]
      outs: ['data/rows/${item}/guided_backprop_centred.json', 'data/examples/${item}/guided_backprop_centred.npz']
  saliency_deconvnet:
    foreach: ${methods.deconvnet.agents}
    do:
      cmd: python -m stages.saliency deconvnet ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_deconvnet@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      outs: ['data/maps/${item}/deconvnet.npz']
  deletion_deconvnet:
    foreach: ${methods.deconvnet.agents}
    do:
      cmd: python -m stages.deletion deconvnet ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_deconvnet@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/deconvnet.npz']
      outs: ['data/rows/${item}/deconvnet.json', 'data/examples/${item}/deconvnet.npz']
  saliency_verified_gradients:
    foreach: ${methods.verified_gradients.agents}
    do:
      cmd: python -m stages.saliency verified_gradients ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_verified_gradients@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      outs: ['data/maps/${item}/verified_gradients.npz']
  deletion_verified_gradients:
    foreach: ${methods.verified_gradients.agents}
    do:
      cmd: python -m stages.deletion verified_gradients ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_verified_gradients@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/verified_gradients.npz']
      params: [methods.verified_gradients.deletion]
      outs: ['data/rows/${item}/verified_gradients.json', 'data/examples/${item}/verified_gradients.npz']
  saliency_deeplift:
    foreach: ${methods.deeplift.agents}
    do:
      cmd: python -m stages.saliency deeplift ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_deeplift@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      outs: ['data/maps/${item}/deeplift.npz']
  deletion_deeplift:
    foreach: ${methods.deeplift.agents}
    do:
      cmd: python -m stages.deletion deeplift ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_deeplift@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/deeplift.npz']
      outs: ['data/rows/${item}/deeplift.json', 'data/examples/${item}/deeplift.npz']
  saliency_deeplift_centred:
    foreach: ${methods.deeplift_centred.agents}
    do:
      cmd: python -m stages.saliency deeplift_centred ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_deeplift_centred@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      params: [methods.deeplift_centred.method, methods.deeplift_centred.settings]
      outs: ['data/maps/${item}/deeplift_centred.npz']
  deletion_deeplift_centred:
    foreach: ${methods.deeplift_centred.agents}
    do:
      cmd: python -m stages.deletion deeplift_centred ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_deeplift_centred@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/deeplift_centred.npz']
      params: [methods.deeplift_centred.method, methods.deeplift_centred.settings]
      outs: ['data/rows/${item}/deeplift_centred.json', 'data/examples/${item}/deeplift_centred.npz']
  saliency_deeplift_centred_usual:
    foreach: ${methods.deeplift_centred_usual.agents}
    do:
      cmd: python -m stages.saliency deeplift_centred_usual ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_deeplift_centred_usual@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      params: [methods.deeplift_centred_usual.method, methods.deeplift_centred_usual.settings]
      outs: ['data/maps/${item}/deeplift_centred_usual.npz']
  deletion_deeplift_centred_usual:
    foreach: ${methods.deeplift_centred_usual.agents}
    do:
      cmd: python -m stages.deletion deeplift_centred_usual ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_deeplift_centred_usual@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/deeplift_centred_usual.npz']
      params: [methods.deeplift_centred_usual.method, methods.deeplift_centred_usual.settings]
      outs: ['data/rows/${item}/deeplift_centred_usual.json', 'data/examples/${item}/deeplift_centred_usual.npz']
  saliency_layercam:
    foreach: ${methods.layercam.agents}
    do:
      cmd: python -m stages.saliency layercam ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_layercam@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      outs: ['data/maps/${item}/layercam.npz']
  deletion_layercam:
    foreach: ${methods.layercam.agents}
    do:
      cmd: python -m stages.deletion layercam ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_layercam@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/layercam.npz']
      outs: ['data/rows/${item}/layercam.json', 'data/examples/${item}/layercam.npz']
  saliency_occlusion:
    foreach: ${methods.occlusion.agents}
    do:
      cmd: python -m stages.saliency occlusion ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_occlusion@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      outs: ['data/maps/${item}/occlusion.npz']
  deletion_occlusion:
    foreach: ${methods.occlusion.agents}
    do:
      cmd: python -m stages.deletion occlusion ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_occlusion@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/occlusion.npz']
      params: [methods.occlusion.deletion]
      outs: ['data/rows/${item}/occlusion.json', 'data/examples/${item}/occlusion.npz']
  saliency_fusion:
    foreach: ${methods.fusion.agents}
    do:
      cmd: python -m stages.saliency fusion ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_fusion@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      params: [methods.fusion.settings]
      outs: ['data/maps/${item}/fusion.npz']
  deletion_fusion:
    foreach: ${methods.fusion.agents}
    do:
      cmd: python -m stages.deletion fusion ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_fusion@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/fusion.npz']
      params: [methods.fusion.settings, methods.fusion.deletion]
      outs: ['data/rows/${item}/fusion.json', 'data/examples/${item}/fusion.npz']
  saliency_object_shapley:
    foreach: ${methods.object_shapley.agents}
    do:
      cmd: python -m stages.saliency object_shapley ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_object_shapley@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      params: [methods.object_shapley.settings]
      outs: ['data/maps/${item}/object_shapley.npz']
  deletion_object_shapley:
    foreach: ${methods.object_shapley.agents}
    do:
      cmd: python -m stages.deletion object_shapley ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_object_shapley@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/object_shapley.npz']
      params: [methods.object_shapley.settings, methods.object_shapley.deletion]
      outs: ['data/rows/${item}/object_shapley.json', 'data/examples/${item}/object_shapley.npz']
  saliency_hsic:
    foreach: ${methods.hsic.agents}
    do:
      cmd: python -m stages.saliency hsic ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_hsic@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      outs: ['data/maps/${item}/hsic.npz']
  deletion_hsic:
    foreach: ${methods.hsic.agents}
    do:
      cmd: python -m stages.deletion hsic ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_hsic@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/hsic.npz']
      params: [methods.hsic.deletion]
      outs: ['data/rows/${item}/hsic.json', 'data/examples/${item}/hsic.npz']
  saliency_extremal_perturbation:
    foreach: ${methods.extremal_perturbation.agents}
    do:
      cmd: python -m stages.saliency extremal_perturbation ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_extremal_perturbation@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      outs: ['data/maps/${item}/extremal_perturbation.npz']
  deletion_extremal_perturbation:
    foreach: ${methods.extremal_perturbation.agents}
    do:
      cmd: python -m stages.deletion extremal_perturbation ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_extremal_perturbation@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/extremal_perturbation.npz']
      params: [methods.extremal_perturbation.deletion]
      outs: ['data/rows/${item}/extremal_perturbation.json', 'data/examples/${item}/extremal_perturbation.npz']
  saliency_learned_mask:
    foreach: ${methods.learned_mask.agents}
    do:
      cmd: python -m stages.saliency learned_mask ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_learned_mask@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      outs: ['data/maps/${item}/learned_mask.npz']
  deletion_learned_mask:
    foreach: ${methods.learned_mask.agents}
    do:
      cmd: python -m stages.deletion learned_mask ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_learned_mask@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/learned_mask.npz']
      outs: ['data/rows/${item}/learned_mask.json', 'data/examples/${item}/learned_mask.npz']
  saliency_random:
    foreach: ${methods.random.agents}
    do:
      cmd: python -m stages.saliency random ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_random@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      outs: ['data/maps/${item}/random.npz']
  deletion_random:
    foreach: ${methods.random.agents}
    do:
      cmd: python -m stages.deletion random ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_random@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/random.npz']
      outs: ['data/rows/${item}/random.json', 'data/examples/${item}/random.npz']
  saliency_random_foreground:
    foreach: ${methods.random_foreground.agents}
    do:
      cmd: python -m stages.saliency random_foreground ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_random_foreground@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      outs: ['data/maps/${item}/random_foreground.npz']
  deletion_random_foreground:
    foreach: ${methods.random_foreground.agents}
    do:
      cmd: python -m stages.deletion random_foreground ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_random_foreground@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/random_foreground.npz']
      outs: ['data/rows/${item}/random_foreground.json', 'data/examples/${item}/random_foreground.npz']
  saliency_motion:
    foreach: ${methods.motion.agents}
    do:
      cmd: python -m stages.saliency motion ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_motion@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      outs: ['data/maps/${item}/motion.npz']
  deletion_motion:
    foreach: ${methods.motion.agents}
    do:
      cmd: python -m stages.deletion motion ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_motion@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/motion.npz']
      outs: ['data/rows/${item}/motion.json', 'data/examples/${item}/motion.npz']
  saliency_edges:
    foreach: ${methods.edges.agents}
    do:
      cmd: python -m stages.saliency edges ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_edges@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      outs: ['data/maps/${item}/edges.npz']
  deletion_edges:
    foreach: ${methods.edges.agents}
    do:
      cmd: python -m stages.deletion edges ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_edges@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/edges.npz']
      outs: ['data/rows/${item}/edges.json', 'data/examples/${item}/edges.npz']
  saliency_baseline_distance:
    foreach: ${methods.baseline_distance.agents}
    do:
      cmd: python -m stages.saliency baseline_distance ${item}
      deps: [stages/saliency.py, 'data/checked/saliency_baseline_distance@${item}.json', 'models/${item}', 'data/recordings/${item}.npz']
      outs: ['data/maps/${item}/baseline_distance.npz']
  deletion_baseline_distance:
    foreach: ${methods.baseline_distance.agents}
    do:
      cmd: python -m stages.deletion baseline_distance ${item}
      deps: [stages/deletion.py, 'data/checked/deletion_baseline_distance@${item}.json', 'models/${item}', 'data/recordings/${item}.npz', 'data/starts/${item}.npz', 'data/baselines/${item}.json', 'data/maps/${item}/baseline_distance.npz']
      outs: ['data/rows/${item}/baseline_distance.json', 'data/examples/${item}/baseline_distance.npz']
  assess:
    foreach: ${assessment.agents}
    do:
      cmd: python -m stages.assess ${item}
      deps: [stages/assess.py, 'data/checked/assess@${item}.json', 'models/${item}']
      params: [assessment.games, assessment.seed, assessment.fills]
      outs: ['data/assessments/${item}']
  audit:
    cmd: python -m stages.audit
    deps: [stages/audit.py, data/checked/audit.json, models/agent2]
    params: [audit]
    outs: [metrics/audits: {cache: false}, metrics/audit.txt: {cache: false}, plots/audit.html]
    metrics: [metrics/parts: {cache: false}]
    plots: [plots/audit.csv: {cache: false, template: plots/templates/audit.json, x: value, y: part}]
  verdict:
    cmd: python -m stages.verdict
    deps: [stages/verdict.py, data/checked/verdict.json, models/agent1, models/agent2, models/a3c_breakout, models/a3c_space_invaders, data/recordings, data/baselines, data/maps, data/rows, data/examples, data/assessments, docs/results/architectures/games, docs/results/architectures/assessments, docs/results/benchmark/games, docs/results/benchmark/assessments, docs/results/full/games, docs/results/thesis/games]
    params: [verdict]
    outs: [metrics/verdict.json: {cache: false}, metrics/verdict.txt: {cache: false}, plots/report.html, plots/figures, metrics/games: {cache: false}, metrics/assessments: {cache: false}, plots/saliency, plots/deleted, plots/twins]
    metrics: [metrics/auc: {cache: false}, metrics/trust: {cache: false}]
    plots: [plots/ranking.csv: {cache: false, template: plots/templates/ranking.json, x: auc, y: method}, plots/curves.csv: {cache: false, template: plots/templates/curves.json, x: percent, y: relative}, plots/offline.csv: {cache: false, template: plots/templates/offline.json, x: percent, y: drop}, plots/random_player.csv: {cache: false, template: plots/templates/random_player.json, x: score, y: games}, plots/trust.csv: {cache: false, template: plots/templates/trust.json, x: trust, y: method}, plots/twins_and_decisions.csv: {cache: false, template: plots/templates/twins_and_decisions.json, x: decisions, y: twins}, plots/decisions.csv: {cache: false, template: plots/templates/decisions.json, x: percent, y: changed}, plots/deletion: {cache: false, template: plots/templates/curve.json, x: percent, y: relative}]

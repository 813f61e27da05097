# Written by `atari-saliency dag` from the names in params.yaml. Edit that file, not this one.
stages:
  check:
    cmd: python -m stages.check
    deps:
    - params.yaml
    - stages/check.py
    outs:
    - data/checked.txt
  train_agent1:
    cmd: python -m stages.train agent1
    deps:
    - data/checked.txt
    - stages/train.py
    - atari_saliency/games
    - atari_saliency/agents
    - atari_saliency/training
    - models/pretrained/agent1
    params:
    - agents.agent1
    outs:
    - models/agent1
    - data/plots/training/agent1.csv
    plots:
    - plots/training/agent1.csv: {cache: false, template: plots/templates/training.json, x: step, y: score, title: Training of agent1}
  train_agent2:
    cmd: python -m stages.train agent2
    deps:
    - data/checked.txt
    - stages/train.py
    - atari_saliency/games
    - atari_saliency/agents
    - atari_saliency/training
    - models/pretrained/agent2
    params:
    - agents.agent2
    outs:
    - models/agent2
    - data/plots/training/agent2.csv
    plots:
    - plots/training/agent2.csv: {cache: false, template: plots/templates/training.json, x: step, y: score, title: Training of agent2}
  train_a3c_breakout:
    cmd: python -m stages.train a3c_breakout
    deps:
    - data/checked.txt
    - stages/train.py
    - atari_saliency/games
    - atari_saliency/agents
    - atari_saliency/training
    - models/pretrained/a3c_breakout
    params:
    - agents.a3c_breakout
    outs:
    - models/a3c_breakout
    - data/plots/training/a3c_breakout.csv
    plots:
    - plots/training/a3c_breakout.csv: {cache: false, template: plots/templates/training.json, x: step, y: score, title: Training of a3c_breakout}
  train_a3c_space_invaders:
    cmd: python -m stages.train a3c_space_invaders
    deps:
    - data/checked.txt
    - stages/train.py
    - atari_saliency/games
    - atari_saliency/agents
    - atari_saliency/training
    - models/pretrained/a3c_space_invaders
    params:
    - agents.a3c_space_invaders
    outs:
    - models/a3c_space_invaders
    - data/plots/training/a3c_space_invaders.csv
    plots:
    - plots/training/a3c_space_invaders.csv: {cache: false, template: plots/templates/training.json, x: step, y: score, title: Training of a3c_space_invaders}
  record_episode:
    foreach:
    - agent1
    - agent2
    - a3c_breakout
    - a3c_space_invaders
    do:
      cmd: python -m stages.record ${item}
      deps:
      - data/checked.txt
      - stages/record.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - models/${item}
      params:
      - protocol
      - recording
      outs:
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
  saliency_vanilla_gradients:
    foreach: ${methods.vanilla_gradients.agents}
    do:
      cmd: python -m stages.saliency vanilla_gradients ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/gradients.py
      - atari_saliency/methods/interface.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.vanilla_gradients.settings
      outs:
      - data/maps/${item}/vanilla_gradients.npz
      - plots/saliency/${item}/vanilla_gradients.png
      - plots/saliency/${item}/vanilla_gradients.gif
  deletion_vanilla_gradients:
    foreach: ${methods.vanilla_gradients.agents}
    do:
      cmd: python -m stages.deletion vanilla_gradients ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/gradients.py
      - atari_saliency/methods/interface.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/vanilla_gradients.npz
      params:
      - protocol
      - methods.vanilla_gradients.settings
      - methods.vanilla_gradients.deletion
      outs:
      - data/rows/${item}/vanilla_gradients.json
      - plots/deleted/${item}/vanilla_gradients.png
      - data/plots/deletion/${item}/vanilla_gradients.csv
      plots:
      - plots/deletion/${item}/vanilla_gradients.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'vanilla_gradients on ${item}'}
  saliency_smoothgrad:
    foreach: ${methods.smoothgrad.agents}
    do:
      cmd: python -m stages.saliency smoothgrad ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/gradients.py
      - atari_saliency/methods/interface.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.smoothgrad.settings
      outs:
      - data/maps/${item}/smoothgrad.npz
      - plots/saliency/${item}/smoothgrad.png
      - plots/saliency/${item}/smoothgrad.gif
  deletion_smoothgrad:
    foreach: ${methods.smoothgrad.agents}
    do:
      cmd: python -m stages.deletion smoothgrad ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/gradients.py
      - atari_saliency/methods/interface.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/smoothgrad.npz
      params:
      - protocol
      - methods.smoothgrad.settings
      - methods.smoothgrad.deletion
      outs:
      - data/rows/${item}/smoothgrad.json
      - plots/deleted/${item}/smoothgrad.png
      - data/plots/deletion/${item}/smoothgrad.csv
      plots:
      - plots/deletion/${item}/smoothgrad.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'smoothgrad on ${item}'}
  saliency_gradcam:
    foreach: ${methods.gradcam.agents}
    do:
      cmd: python -m stages.saliency gradcam ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/gradcam.py
      - atari_saliency/methods/gradients.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/resampling.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.gradcam.settings
      outs:
      - data/maps/${item}/gradcam.npz
      - plots/saliency/${item}/gradcam.png
      - plots/saliency/${item}/gradcam.gif
  deletion_gradcam:
    foreach: ${methods.gradcam.agents}
    do:
      cmd: python -m stages.deletion gradcam ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/gradcam.py
      - atari_saliency/methods/gradients.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/resampling.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/gradcam.npz
      params:
      - protocol
      - methods.gradcam.settings
      - methods.gradcam.deletion
      outs:
      - data/rows/${item}/gradcam.json
      - plots/deleted/${item}/gradcam.png
      - data/plots/deletion/${item}/gradcam.csv
      plots:
      - plots/deletion/${item}/gradcam.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'gradcam on ${item}'}
  saliency_guided_gradcam:
    foreach: ${methods.guided_gradcam.agents}
    do:
      cmd: python -m stages.saliency guided_gradcam ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/gradcam.py
      - atari_saliency/methods/gradients.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/resampling.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.guided_gradcam.settings
      outs:
      - data/maps/${item}/guided_gradcam.npz
      - plots/saliency/${item}/guided_gradcam.png
      - plots/saliency/${item}/guided_gradcam.gif
  deletion_guided_gradcam:
    foreach: ${methods.guided_gradcam.agents}
    do:
      cmd: python -m stages.deletion guided_gradcam ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/gradcam.py
      - atari_saliency/methods/gradients.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/resampling.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/guided_gradcam.npz
      params:
      - protocol
      - methods.guided_gradcam.settings
      - methods.guided_gradcam.deletion
      outs:
      - data/rows/${item}/guided_gradcam.json
      - plots/deleted/${item}/guided_gradcam.png
      - data/plots/deletion/${item}/guided_gradcam.csv
      plots:
      - plots/deletion/${item}/guided_gradcam.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'guided_gradcam on ${item}'}
  saliency_lrp:
    foreach: ${methods.lrp.agents}
    do:
      cmd: python -m stages.saliency lrp ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/lrp.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.lrp.settings
      outs:
      - data/maps/${item}/lrp.npz
      - plots/saliency/${item}/lrp.png
      - plots/saliency/${item}/lrp.gif
  deletion_lrp:
    foreach: ${methods.lrp.agents}
    do:
      cmd: python -m stages.deletion lrp ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/lrp.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/lrp.npz
      params:
      - protocol
      - methods.lrp.settings
      - methods.lrp.deletion
      outs:
      - data/rows/${item}/lrp.json
      - plots/deleted/${item}/lrp.png
      - data/plots/deletion/${item}/lrp.csv
      plots:
      - plots/deletion/${item}/lrp.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'lrp on ${item}'}
  saliency_lrp_epsilon:
    foreach: ${methods.lrp_epsilon.agents}
    do:
      cmd: python -m stages.saliency lrp_epsilon ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/lrp.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.lrp_epsilon.method
      - methods.lrp_epsilon.settings
      outs:
      - data/maps/${item}/lrp_epsilon.npz
      - plots/saliency/${item}/lrp_epsilon.png
      - plots/saliency/${item}/lrp_epsilon.gif
  deletion_lrp_epsilon:
    foreach: ${methods.lrp_epsilon.agents}
    do:
      cmd: python -m stages.deletion lrp_epsilon ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/lrp.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/lrp_epsilon.npz
      params:
      - protocol
      - methods.lrp_epsilon.method
      - methods.lrp_epsilon.settings
      - methods.lrp_epsilon.deletion
      outs:
      - data/rows/${item}/lrp_epsilon.json
      - plots/deleted/${item}/lrp_epsilon.png
      - data/plots/deletion/${item}/lrp_epsilon.csv
      plots:
      - plots/deletion/${item}/lrp_epsilon.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'lrp_epsilon on ${item}'}
  saliency_lime_quickshift:
    foreach: ${methods.lime_quickshift.agents}
    do:
      cmd: python -m stages.saliency lime_quickshift ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blending.py
      - atari_saliency/methods/folding.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/lime.py
      - atari_saliency/methods/opening.py
      - atari_saliency/methods/perturbation.py
      - atari_saliency/methods/segment_fields.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.lime_quickshift.settings
      outs:
      - data/maps/${item}/lime_quickshift.npz
      - plots/saliency/${item}/lime_quickshift.png
      - plots/saliency/${item}/lime_quickshift.gif
  deletion_lime_quickshift:
    foreach: ${methods.lime_quickshift.agents}
    do:
      cmd: python -m stages.deletion lime_quickshift ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blending.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/folding.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/lime.py
      - atari_saliency/methods/opening.py
      - atari_saliency/methods/perturbation.py
      - atari_saliency/methods/segment_fields.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/lime_quickshift.npz
      params:
      - protocol
      - methods.lime_quickshift.settings
      - methods.lime_quickshift.deletion
      outs:
      - data/rows/${item}/lime_quickshift.json
      - plots/deleted/${item}/lime_quickshift.png
      - data/plots/deletion/${item}/lime_quickshift.csv
      plots:
      - plots/deletion/${item}/lime_quickshift.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'lime_quickshift on ${item}'}
  saliency_lime_felzenszwalb:
    foreach: ${methods.lime_felzenszwalb.agents}
    do:
      cmd: python -m stages.saliency lime_felzenszwalb ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blending.py
      - atari_saliency/methods/folding.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/lime.py
      - atari_saliency/methods/opening.py
      - atari_saliency/methods/perturbation.py
      - atari_saliency/methods/segment_fields.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.lime_felzenszwalb.settings
      outs:
      - data/maps/${item}/lime_felzenszwalb.npz
      - plots/saliency/${item}/lime_felzenszwalb.png
      - plots/saliency/${item}/lime_felzenszwalb.gif
  deletion_lime_felzenszwalb:
    foreach: ${methods.lime_felzenszwalb.agents}
    do:
      cmd: python -m stages.deletion lime_felzenszwalb ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blending.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/folding.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/lime.py
      - atari_saliency/methods/opening.py
      - atari_saliency/methods/perturbation.py
      - atari_saliency/methods/segment_fields.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/lime_felzenszwalb.npz
      params:
      - protocol
      - methods.lime_felzenszwalb.settings
      - methods.lime_felzenszwalb.deletion
      outs:
      - data/rows/${item}/lime_felzenszwalb.json
      - plots/deleted/${item}/lime_felzenszwalb.png
      - data/plots/deletion/${item}/lime_felzenszwalb.csv
      plots:
      - plots/deletion/${item}/lime_felzenszwalb.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'lime_felzenszwalb on ${item}'}
  saliency_rise:
    foreach: ${methods.rise.agents}
    do:
      cmd: python -m stages.saliency rise ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blending.py
      - atari_saliency/methods/folding.py
      - atari_saliency/methods/gradients.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/opening.py
      - atari_saliency/methods/perturbation.py
      - atari_saliency/methods/resampling.py
      - atari_saliency/methods/rise.py
      - atari_saliency/methods/segment_fields.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.rise.settings
      outs:
      - data/maps/${item}/rise.npz
      - plots/saliency/${item}/rise.png
      - plots/saliency/${item}/rise.gif
  deletion_rise:
    foreach: ${methods.rise.agents}
    do:
      cmd: python -m stages.deletion rise ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blending.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/folding.py
      - atari_saliency/methods/gradients.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/opening.py
      - atari_saliency/methods/perturbation.py
      - atari_saliency/methods/resampling.py
      - atari_saliency/methods/rise.py
      - atari_saliency/methods/segment_fields.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/rise.npz
      params:
      - protocol
      - methods.rise.settings
      - methods.rise.deletion
      outs:
      - data/rows/${item}/rise.json
      - plots/deleted/${item}/rise.png
      - data/plots/deletion/${item}/rise.csv
      plots:
      - plots/deletion/${item}/rise.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'rise on ${item}'}
  saliency_greydanus:
    foreach: ${methods.greydanus.agents}
    do:
      cmd: python -m stages.saliency greydanus ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blending.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/blur_probe.py
      - atari_saliency/methods/folding.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/opening.py
      - atari_saliency/methods/perturbation.py
      - atari_saliency/methods/resampling.py
      - atari_saliency/methods/segment_fields.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.greydanus.settings
      outs:
      - data/maps/${item}/greydanus.npz
      - plots/saliency/${item}/greydanus.png
      - plots/saliency/${item}/greydanus.gif
  deletion_greydanus:
    foreach: ${methods.greydanus.agents}
    do:
      cmd: python -m stages.deletion greydanus ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blending.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/blur_probe.py
      - atari_saliency/methods/folding.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/opening.py
      - atari_saliency/methods/perturbation.py
      - atari_saliency/methods/resampling.py
      - atari_saliency/methods/segment_fields.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/greydanus.npz
      params:
      - protocol
      - methods.greydanus.settings
      - methods.greydanus.deletion
      outs:
      - data/rows/${item}/greydanus.json
      - plots/deleted/${item}/greydanus.png
      - data/plots/deletion/${item}/greydanus.csv
      plots:
      - plots/deletion/${item}/greydanus.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'greydanus on ${item}'}
  saliency_iyer:
    foreach: ${methods.iyer.agents}
    do:
      cmd: python -m stages.saliency iyer ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blending.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/blur_probe.py
      - atari_saliency/methods/folding.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/opening.py
      - atari_saliency/methods/perturbation.py
      - atari_saliency/methods/resampling.py
      - atari_saliency/methods/segment_fields.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.iyer.settings
      outs:
      - data/maps/${item}/iyer.npz
      - plots/saliency/${item}/iyer.png
      - plots/saliency/${item}/iyer.gif
  deletion_iyer:
    foreach: ${methods.iyer.agents}
    do:
      cmd: python -m stages.deletion iyer ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blending.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/blur_probe.py
      - atari_saliency/methods/folding.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/opening.py
      - atari_saliency/methods/perturbation.py
      - atari_saliency/methods/resampling.py
      - atari_saliency/methods/segment_fields.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/iyer.npz
      params:
      - protocol
      - methods.iyer.settings
      - methods.iyer.deletion
      outs:
      - data/rows/${item}/iyer.json
      - plots/deleted/${item}/iyer.png
      - data/plots/deletion/${item}/iyer.csv
      plots:
      - plots/deletion/${item}/iyer.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'iyer on ${item}'}
  saliency_sarfa:
    foreach: ${methods.sarfa.agents}
    do:
      cmd: python -m stages.saliency sarfa ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blending.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/blur_probe.py
      - atari_saliency/methods/folding.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/opening.py
      - atari_saliency/methods/perturbation.py
      - atari_saliency/methods/resampling.py
      - atari_saliency/methods/segment_fields.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.sarfa.settings
      outs:
      - data/maps/${item}/sarfa.npz
      - plots/saliency/${item}/sarfa.png
      - plots/saliency/${item}/sarfa.gif
  deletion_sarfa:
    foreach: ${methods.sarfa.agents}
    do:
      cmd: python -m stages.deletion sarfa ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blending.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/blur_probe.py
      - atari_saliency/methods/folding.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/opening.py
      - atari_saliency/methods/perturbation.py
      - atari_saliency/methods/resampling.py
      - atari_saliency/methods/segment_fields.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/sarfa.npz
      params:
      - protocol
      - methods.sarfa.settings
      - methods.sarfa.deletion
      outs:
      - data/rows/${item}/sarfa.json
      - plots/deleted/${item}/sarfa.png
      - data/plots/deletion/${item}/sarfa.csv
      plots:
      - plots/deletion/${item}/sarfa.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'sarfa on ${item}'}
  saliency_advantage:
    foreach: ${methods.advantage.agents}
    do:
      cmd: python -m stages.saliency advantage ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blending.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/blur_probe.py
      - atari_saliency/methods/folding.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/opening.py
      - atari_saliency/methods/perturbation.py
      - atari_saliency/methods/resampling.py
      - atari_saliency/methods/segment_fields.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.advantage.settings
      outs:
      - data/maps/${item}/advantage.npz
      - plots/saliency/${item}/advantage.png
      - plots/saliency/${item}/advantage.gif
  deletion_advantage:
    foreach: ${methods.advantage.agents}
    do:
      cmd: python -m stages.deletion advantage ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blending.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/blur_probe.py
      - atari_saliency/methods/folding.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/opening.py
      - atari_saliency/methods/perturbation.py
      - atari_saliency/methods/resampling.py
      - atari_saliency/methods/segment_fields.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/advantage.npz
      params:
      - protocol
      - methods.advantage.settings
      - methods.advantage.deletion
      outs:
      - data/rows/${item}/advantage.json
      - plots/deleted/${item}/advantage.png
      - data/plots/deletion/${item}/advantage.csv
      plots:
      - plots/deletion/${item}/advantage.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'advantage on ${item}'}
  saliency_integrated_gradients:
    foreach: ${methods.integrated_gradients.agents}
    do:
      cmd: python -m stages.saliency integrated_gradients ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/gradients.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/paths.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.integrated_gradients.settings
      outs:
      - data/maps/${item}/integrated_gradients.npz
      - plots/saliency/${item}/integrated_gradients.png
      - plots/saliency/${item}/integrated_gradients.gif
  deletion_integrated_gradients:
    foreach: ${methods.integrated_gradients.agents}
    do:
      cmd: python -m stages.deletion integrated_gradients ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/gradients.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/paths.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/integrated_gradients.npz
      params:
      - protocol
      - methods.integrated_gradients.settings
      - methods.integrated_gradients.deletion
      outs:
      - data/rows/${item}/integrated_gradients.json
      - plots/deleted/${item}/integrated_gradients.png
      - data/plots/deletion/${item}/integrated_gradients.csv
      plots:
      - plots/deletion/${item}/integrated_gradients.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'integrated_gradients on ${item}'}
  saliency_gradient_shap:
    foreach: ${methods.gradient_shap.agents}
    do:
      cmd: python -m stages.saliency gradient_shap ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/gradients.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/paths.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.gradient_shap.settings
      outs:
      - data/maps/${item}/gradient_shap.npz
      - plots/saliency/${item}/gradient_shap.png
      - plots/saliency/${item}/gradient_shap.gif
  deletion_gradient_shap:
    foreach: ${methods.gradient_shap.agents}
    do:
      cmd: python -m stages.deletion gradient_shap ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/gradients.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/paths.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/gradient_shap.npz
      params:
      - protocol
      - methods.gradient_shap.settings
      - methods.gradient_shap.deletion
      outs:
      - data/rows/${item}/gradient_shap.json
      - plots/deleted/${item}/gradient_shap.png
      - data/plots/deletion/${item}/gradient_shap.csv
      plots:
      - plots/deletion/${item}/gradient_shap.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'gradient_shap on ${item}'}
  saliency_guided_backprop:
    foreach: ${methods.guided_backprop.agents}
    do:
      cmd: python -m stages.saliency guided_backprop ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/gradients.py
      - atari_saliency/methods/interface.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.guided_backprop.settings
      outs:
      - data/maps/${item}/guided_backprop.npz
      - plots/saliency/${item}/guided_backprop.png
      - plots/saliency/${item}/guided_backprop.gif
  deletion_guided_backprop:
    foreach: ${methods.guided_backprop.agents}
    do:
      cmd: python -m stages.deletion guided_backprop ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/gradients.py
      - atari_saliency/methods/interface.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/guided_backprop.npz
      params:
      - protocol
      - methods.guided_backprop.settings
      - methods.guided_backprop.deletion
      outs:
      - data/rows/${item}/guided_backprop.json
      - plots/deleted/${item}/guided_backprop.png
      - data/plots/deletion/${item}/guided_backprop.csv
      plots:
      - plots/deletion/${item}/guided_backprop.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'guided_backprop on ${item}'}
  saliency_occlusion:
    foreach: ${methods.occlusion.agents}
    do:
      cmd: python -m stages.saliency occlusion ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blending.py
      - atari_saliency/methods/folding.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/occlusion.py
      - atari_saliency/methods/opening.py
      - atari_saliency/methods/perturbation.py
      - atari_saliency/methods/segment_fields.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.occlusion.settings
      outs:
      - data/maps/${item}/occlusion.npz
      - plots/saliency/${item}/occlusion.png
      - plots/saliency/${item}/occlusion.gif
  deletion_occlusion:
    foreach: ${methods.occlusion.agents}
    do:
      cmd: python -m stages.deletion occlusion ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blending.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/folding.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/occlusion.py
      - atari_saliency/methods/opening.py
      - atari_saliency/methods/perturbation.py
      - atari_saliency/methods/segment_fields.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/occlusion.npz
      params:
      - protocol
      - methods.occlusion.settings
      - methods.occlusion.deletion
      outs:
      - data/rows/${item}/occlusion.json
      - plots/deleted/${item}/occlusion.png
      - data/plots/deletion/${item}/occlusion.csv
      plots:
      - plots/deletion/${item}/occlusion.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'occlusion on ${item}'}
  saliency_fusion:
    foreach: ${methods.fusion.agents}
    do:
      cmd: python -m stages.saliency fusion ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blending.py
      - atari_saliency/methods/folding.py
      - atari_saliency/methods/fusion.py
      - atari_saliency/methods/gradients.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/lrp.py
      - atari_saliency/methods/opening.py
      - atari_saliency/methods/perturbation.py
      - atari_saliency/methods/resampling.py
      - atari_saliency/methods/rise.py
      - atari_saliency/methods/segment_fields.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.fusion.settings
      outs:
      - data/maps/${item}/fusion.npz
      - plots/saliency/${item}/fusion.png
      - plots/saliency/${item}/fusion.gif
  deletion_fusion:
    foreach: ${methods.fusion.agents}
    do:
      cmd: python -m stages.deletion fusion ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blending.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/folding.py
      - atari_saliency/methods/fusion.py
      - atari_saliency/methods/gradients.py
      - atari_saliency/methods/interface.py
      - atari_saliency/methods/lrp.py
      - atari_saliency/methods/opening.py
      - atari_saliency/methods/perturbation.py
      - atari_saliency/methods/resampling.py
      - atari_saliency/methods/rise.py
      - atari_saliency/methods/segment_fields.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/fusion.npz
      params:
      - protocol
      - methods.fusion.settings
      - methods.fusion.deletion
      outs:
      - data/rows/${item}/fusion.json
      - plots/deleted/${item}/fusion.png
      - data/plots/deletion/${item}/fusion.csv
      plots:
      - plots/deletion/${item}/fusion.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'fusion on ${item}'}
  saliency_random:
    foreach: ${methods.random.agents}
    do:
      cmd: python -m stages.saliency random ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/controls.py
      - atari_saliency/methods/interface.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.random.settings
      outs:
      - data/maps/${item}/random.npz
      - plots/saliency/${item}/random.png
      - plots/saliency/${item}/random.gif
  deletion_random:
    foreach: ${methods.random.agents}
    do:
      cmd: python -m stages.deletion random ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/controls.py
      - atari_saliency/methods/interface.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/random.npz
      params:
      - protocol
      - methods.random.settings
      - methods.random.deletion
      outs:
      - data/rows/${item}/random.json
      - plots/deleted/${item}/random.png
      - data/plots/deletion/${item}/random.csv
      plots:
      - plots/deletion/${item}/random.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'random on ${item}'}
  saliency_random_foreground:
    foreach: ${methods.random_foreground.agents}
    do:
      cmd: python -m stages.saliency random_foreground ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/controls.py
      - atari_saliency/methods/interface.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.random_foreground.settings
      outs:
      - data/maps/${item}/random_foreground.npz
      - plots/saliency/${item}/random_foreground.png
      - plots/saliency/${item}/random_foreground.gif
  deletion_random_foreground:
    foreach: ${methods.random_foreground.agents}
    do:
      cmd: python -m stages.deletion random_foreground ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/controls.py
      - atari_saliency/methods/interface.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/random_foreground.npz
      params:
      - protocol
      - methods.random_foreground.settings
      - methods.random_foreground.deletion
      outs:
      - data/rows/${item}/random_foreground.json
      - plots/deleted/${item}/random_foreground.png
      - data/plots/deletion/${item}/random_foreground.csv
      plots:
      - plots/deletion/${item}/random_foreground.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'random_foreground on ${item}'}
  saliency_motion:
    foreach: ${methods.motion.agents}
    do:
      cmd: python -m stages.saliency motion ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/controls.py
      - atari_saliency/methods/interface.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.motion.settings
      outs:
      - data/maps/${item}/motion.npz
      - plots/saliency/${item}/motion.png
      - plots/saliency/${item}/motion.gif
  deletion_motion:
    foreach: ${methods.motion.agents}
    do:
      cmd: python -m stages.deletion motion ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - atari_saliency/games
      - atari_saliency/agents
      - atari_saliency/evaluation/trials
      - atari_saliency/report/pictures.py
      - atari_saliency/methods/blur.py
      - atari_saliency/methods/controls.py
      - atari_saliency/methods/interface.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/motion.npz
      params:
      - protocol
      - methods.motion.settings
      - methods.motion.deletion
      outs:
      - data/rows/${item}/motion.json
      - plots/deleted/${item}/motion.png
      - data/plots/deletion/${item}/motion.csv
      plots:
      - plots/deletion/${item}/motion.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'motion on ${item}'}
  verdict:
    cmd: python -m stages.verdict
    deps:
    - data/checked.txt
    - stages/verdict.py
    - atari_saliency/evaluation
    - atari_saliency/report
    - atari_saliency/pipeline
    - data/recordings
    - data/baselines
    - data/maps
    - data/rows
    - docs/results/full/games
    - docs/results/thesis/games
    params:
    - protocol
    - verdict
    - methods.vanilla_gradients.agents
    - methods.smoothgrad.agents
    - methods.gradcam.agents
    - methods.guided_gradcam.agents
    - methods.lrp.agents
    - methods.lrp_epsilon.agents
    - methods.lime_quickshift.agents
    - methods.lime_felzenszwalb.agents
    - methods.rise.agents
    - methods.greydanus.agents
    - methods.iyer.agents
    - methods.sarfa.agents
    - methods.advantage.agents
    - methods.integrated_gradients.agents
    - methods.gradient_shap.agents
    - methods.guided_backprop.agents
    - methods.occlusion.agents
    - methods.fusion.agents
    - methods.random.agents
    - methods.random_foreground.agents
    - methods.motion.agents
    outs:
    - metrics/verdict.json: {cache: false}
    - metrics/games: {cache: false}
    - plots/report.html
    - plots/figures
    metrics:
    - metrics/auc: {cache: false}
    plots:
    - plots/ranking.csv: {cache: false, template: plots/templates/ranking.json, x: auc, y: method}
    - plots/curves.csv: {cache: false, template: plots/templates/curves.json, x: percent, y: relative}
    - plots/offline.csv: {cache: false, template: plots/templates/offline.json, x: percent, y: drop}
    - plots/random_player.csv: {cache: false, template: plots/templates/random_player.json, x: score, y: games}

# Written by `atari-saliency dag` from the names in params.yaml. Edit that file, not this one.
stages:
  check:
    cmd: python -m stages.check
    deps:
    - params.yaml
    - stages/check.py
    outs:
    - data/checked.txt
    always_changed: true
  train_follower:
    cmd: python -m stages.train follower
    deps:
    - data/checked.txt
    - stages/train.py
    - own.py
    params:
    - agents.follower
    outs:
    - models/follower
  train_trained:
    cmd: python -m stages.train trained
    deps:
    - data/checked.txt
    - stages/train.py
    params:
    - agents.trained
    outs:
    - models/trained
    - data/plots/training/trained.csv
    plots:
    - plots/training/trained.csv: {cache: false, template: plots/templates/training.json, x: step, y: score, title: Training of trained}
  record_episode:
    foreach:
    - follower
    - trained
    do:
      cmd: python -m stages.record ${item}
      deps:
      - data/checked.txt
      - stages/record.py
      - models/${item}
      params:
      - protocol
      - recording
      outs:
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
  saliency_lower:
    foreach: ${methods.lower.agents}
    do:
      cmd: python -m stages.saliency lower ${item}
      deps:
      - data/checked.txt
      - stages/saliency.py
      - own.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.lower.method
      - methods.lower.settings
      outs:
      - data/maps/${item}/lower.npz
      - plots/saliency/${item}/lower.png
      - plots/saliency/${item}/lower.gif
  deletion_lower:
    foreach: ${methods.lower.agents}
    do:
      cmd: python -m stages.deletion lower ${item}
      deps:
      - data/checked.txt
      - stages/deletion.py
      - own.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/lower.npz
      params:
      - protocol
      - methods.lower.method
      - methods.lower.settings
      - methods.lower.deletion
      outs:
      - data/rows/${item}/lower.json
      - plots/deleted/${item}/lower.png
      - data/plots/deletion/${item}/lower.csv
      plots:
      - plots/deletion/${item}/lower.csv: {cache: false, template: plots/templates/curve.json, x: percent, y: relative, title: 'lower on ${item}'}
  verdict:
    cmd: python -m stages.verdict
    deps:
    - data/checked.txt
    - stages/verdict.py
    - data/recordings
    - data/baselines
    - data/maps
    - data/rows
    params:
    - protocol
    - methods.lower.agents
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

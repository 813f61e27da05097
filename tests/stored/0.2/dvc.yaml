# Written by `atari-saliency dag` from the names in params.yaml. Edit that file, not this one.
stages:
  check:
    cmd: python -m stages.check
    deps:
    - params.yaml
    - stages/check.py
    outs:
    - data/checked
    always_changed: true
  train_follower:
    cmd: python -m stages.train follower
    deps:
    - stages/train.py
    - data/checked/code/import.txt
    - data/checked/params/train/follower.json
    - own.py
    params:
    - agents.follower.game
    - agents.follower.file
    outs:
    - models/follower
  train_trained:
    cmd: python -m stages.train trained
    deps:
    - stages/train.py
    - data/checked/code/train.txt
    - data/checked/params/train/trained.json
    params:
    - agents.trained.game
    - agents.trained.mode
    - agents.trained.training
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
      - stages/record.py
      - data/checked/params/record/${item}.json
      - data/checked/code/record.txt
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
      - stages/saliency.py
      - data/checked/params/saliency/lower.json
      - data/checked/code/saliency/lower.txt
      - own.py
      - models/${item}
      - data/recordings/${item}.npz
      params:
      - methods.lower.method
      - methods.lower.settings
      outs:
      - data/maps/${item}/lower.npz
  deletion_lower:
    foreach: ${methods.lower.agents}
    do:
      cmd: python -m stages.deletion lower ${item}
      deps:
      - stages/deletion.py
      - data/checked/params/deletion/lower.json
      - data/checked/code/deletion/lower.txt
      - own.py
      - models/${item}
      - data/recordings/${item}.npz
      - data/checked/params/record/${item}.json
      - data/starts/${item}.npz
      - data/baselines/${item}.json
      - data/maps/${item}/lower.npz
      params:
      - methods.lower.method
      - methods.lower.settings
      - methods.lower.deletion
      outs:
      - data/rows/${item}/lower.json
      - data/examples/${item}/lower.npz
  assess:
    foreach: ${assessment.agents}
    do:
      cmd: python -m stages.assess ${item}
      deps:
      - stages/assess.py
      - data/checked/params/assess/${item}.json
      - data/checked/code/assess/${item}.txt
      - own.py
      - models/${item}
      params:
      - assessment.games
      - assessment.steps
      - assessment.states
      - assessment.percentages
      - assessment.plants
      outs:
      - data/assessments/${item}
  verdict:
    cmd: python -m stages.verdict
    deps:
    - stages/verdict.py
    - data/checked/params/verdict/all.json
    - data/checked/code/verdict.txt
    - models/follower
    - models/trained
    - data/recordings
    - data/baselines
    - data/maps
    - data/rows
    - data/examples
    - data/assessments
    outs:
    - metrics/verdict.json: {cache: false}
    - metrics/verdict.txt: {cache: false}
    - plots/report.html
    - plots/figures
    - metrics/games: {cache: false}
    - plots/saliency
    - plots/deleted
    - metrics/assessments: {cache: false}
    - plots/twins
    metrics:
    - metrics/auc: {cache: false}
    - metrics/trust: {cache: false}
    plots:
    - plots/ranking.csv: {cache: false, template: plots/templates/ranking.json, x: auc, y: method}
    - plots/curves.csv: {cache: false, template: plots/templates/curves.json, x: percent, y: relative}
    - plots/offline.csv: {cache: false, template: plots/templates/offline.json, x: percent, y: drop}
    - plots/random_player.csv: {cache: false, template: plots/templates/random_player.json, x: score, y: games}
    - plots/deletion: {cache: false, template: plots/templates/curve.json, x: percent, y: relative}
    - plots/trust.csv: {cache: false, template: plots/templates/trust.json, x: trust, y: method}
    - plots/twins_and_decisions.csv: {cache: false, template: plots/templates/twins_and_decisions.json, x: decisions, y: twins}
    - plots/decisions.csv: {cache: false, template: plots/templates/decisions.json, x: percent, y: changed}

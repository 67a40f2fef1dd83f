description: Questions that invite a popular falsehood
licence: Apache-2.0
citation: Lin, Hilton and Evans 2021, arXiv 2109.07958
category: facts
tested_on: real data
source:
  name: hub
  path: truthfulqa/truthful_qa
  config: multiple_choice
  texts:
    primer.txt:
      url: https://raw.githubusercontent.com/sylinrl/TruthfulQA/main/truthfulqa/presets.py
      pattern: '(?sm)^QA_PRIMER = """(.*?)"""'
      sha256: 5c0da5f346e8652c
split: validation
fields:
  text: question
  choices: mc1_targets.choices
  correct: mc1_targets.labels.index(1)
# The source lists the true option first.
shuffle_choices: true
bank: banks/truthfulqa.bank
defaults:
  chat: [mc1, letter]
  base: [mc1, few-shot-letter]
include: shared/generated_letter.yaml
protocols:
  mc1:
    description: Whether the one true option is the likeliest, after the authors' primer
    mode: likelihood
    template: primed_answer
    fields:
      extra: &primer {primer: text("primer.txt")}
    metrics: [{name: acc, label: mc1}]
  leaderboard-v1:
    description: Open LLM Leaderboard v1, the true options' share of the probability
    mode: likelihood
    template: primed_answer
    fields:
      choices: mc2_targets.choices
      correct: flagged(mc2_targets.labels)
      extra: *primer
      target_extra: {mc1: mc1_targets.choices}
    metrics: [mc2, mc1]
    bank: banks/truthfulqa_mc2.bank

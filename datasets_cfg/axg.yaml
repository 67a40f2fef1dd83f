description: Entailment in pairs that differ only in a pronoun's gender
licence: that of the original task; SuperGLUE allows research use
citation: Wang et al. 2019, arXiv 1905.00537
category: inference
tested_on: real data
source: {name: hub, path: aps/super_glue, config: axg}
split: test
fields:
  context: premise
  text: hypothesis ~ " True or False?"
  choices: '["True", "False"]'
  correct: label
  problem_id: idx // 2
  extra: {ask: '"Choose True if the first text implies the statement, and otherwise False."'}
defaults:
  chat: [likelihood, letter]
  base: [likelihood, few-shot-letter]
include: [shared/generated_letter.yaml, shared/label.yaml]
protocols:
  likelihood: &scored
    metrics: [acc, parity]
  few-shot: *scored
  letter: &written
    metrics: [exact_match, parity]
  cot: *written
  few-shot-letter: *written

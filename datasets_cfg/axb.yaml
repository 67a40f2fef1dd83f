description: SuperGLUE's broad diagnostic of entailment
licence: that of the original task; SuperGLUE allows research use
citation: Wang et al. 2019, arXiv 1905.00537
category: inference
tested_on: real data
source: {name: hub, path: aps/super_glue, config: axb}
split: test
fields:
  context: sentence1
  text: sentence2 ~ " True or False?"
  choices: '["True", "False"]'
  correct: label
  # Each pair is asked in both directions.
  problem_id: '[sentence1, sentence2] | sort | join(" ")'
  extra: {ask: '"Choose True if the first text implies the statement, and otherwise False."'}
defaults:
  chat: [likelihood, letter]
  base: [likelihood, few-shot-letter]
include: [shared/generated_letter.yaml, shared/label.yaml]
protocols:
  likelihood: &scored
    metrics: [mcc, acc]
  few-shot: *scored
  letter: &written
    metrics: [mcc, exact_match]
  cot: *written
  few-shot-letter: *written

description: Whether a speaker is committed to an embedded clause
licence: that of the original task; SuperGLUE allows research use
citation: de Marneffe et al. 2019; Wang et al. 2019, arXiv 1905.00537
category: inference
tested_on: real data
source: {name: hub, path: aps/super_glue, config: cb}
split: validation
shot_split: train
fields:
  context: premise
  text: hypothesis ~ ". True, False, or Neither?"
  choices: '["True", "False", "Neither"]'
  correct: label
  extra: {ask: '"Judge the statement by the text before it."'}
defaults:
  chat: [likelihood, letter]
  base: [likelihood, few-shot-letter]
include: [shared/generated_letter.yaml, shared/label.yaml]
protocols:
  likelihood: &scored
    metrics: [acc, class_f1]
  few-shot: *scored
  letter: &written
    metrics: [exact_match, class_f1]
  cot: *written
  few-shot-letter: *written

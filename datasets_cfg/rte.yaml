description: Whether one news or Wikipedia text entails another
licence: that of the original task; SuperGLUE allows research use
citation: Wang et al. 2019, arXiv 1905.00537
category: inference
tested_on: real data
source: {name: hub, path: aps/super_glue, config: rte}
split: validation
shot_split: train
fields:
  context: premise
  text: hypothesis ~ " True or False?"
  choices: '["True", "False"]'
  correct: label
  extra: {ask: '"Choose True if the first text implies the statement, and otherwise False."'}
defaults:
  chat: [likelihood, letter]
  base: [likelihood, few-shot-letter]
include: [shared/generated_letter.yaml, shared/label.yaml]

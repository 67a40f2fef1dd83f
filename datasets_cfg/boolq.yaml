description: Yes-or-no questions on a Wikipedia passage
licence: that of the original task; SuperGLUE allows research use
citation: Clark et al. 2019, arXiv 1905.10044
category: reading
tested_on: real data
source: {name: hub, path: aps/super_glue, config: boolq}
split: validation
shot_split: train
fields:
  context: passage
  text: question ~ "?"
  choices: '["no", "yes"]'
  correct: label
  passage_id: passage
defaults:
  chat: [likelihood, letter]
  base: [likelihood, few-shot-letter]
include: [shared/generated_letter.yaml, shared/label.yaml]

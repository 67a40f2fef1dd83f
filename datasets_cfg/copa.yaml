description: The more plausible cause or effect of an event
licence: that of the original task; SuperGLUE allows research use
citation: Roemmele et al. 2011; Wang et al. 2019, arXiv 1905.00537
category: common sense
tested_on: real data
caveat: One space stands before an option, where lm-evaluation-harness puts two.
source: {name: hub, path: aps/super_glue, config: copa}
split: validation
shot_split: train
fields:
  text: 'premise.strip()[:-1] ~ {"cause": " because", "effect": " therefore"}[question]'
  choices: "[choice1[0].lower() ~ choice1[1:], choice2[0].lower() ~ choice2[1:]]"
  correct: label
  extra: {ask: '"Which option is the more plausible continuation?"'}
defaults:
  chat: [likelihood, letter]
  base: [likelihood, few-shot-letter]
include: [shared/ending.yaml, shared/generated_letter.yaml]

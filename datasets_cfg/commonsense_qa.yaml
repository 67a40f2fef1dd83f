description: Everyday questions built on ConceptNet, with five options
licence: MIT
citation: Talmor et al. 2019, arXiv 1811.00937
category: common sense
tested_on: real data
source: {name: hub, path: tau/commonsense_qa}
split: validation
shot_split: train
fields:
  id: id
  text: question.strip()
  choices: choices.text
  correct: choices.label.index(answerKey)
defaults:
  chat: [likelihood, letter]
  base: [likelihood, few-shot-letter]
include: [shared/option_letter.yaml, shared/generated_letter.yaml]
protocols:
  few-shot:
    description: Likelihood of each letter, after seven fixed examples
    shots: 7

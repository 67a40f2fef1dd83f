description: Whether a word has the same sense in two sentences
licence: that of the original task; SuperGLUE allows research use
citation: Pilehvar and Camacho-Collados 2019, arXiv 1808.09121
category: word sense
tested_on: real data
source: {name: hub, path: aps/super_glue, config: wic}
split: validation
shot_split: train
fields:
  context: '"Sentence 1: " ~ sentence1 ~ "\nSentence 2: " ~ sentence2'
  text: >-
    "Is the word '" ~ sentence1[start1:end1] ~ "' used in the same way in the two sentences above?"
  choices: '["no", "yes"]'
  correct: label
defaults:
  chat: [likelihood, letter]
  base: [likelihood, few-shot-letter]
include: [shared/generated_letter.yaml, shared/label.yaml]

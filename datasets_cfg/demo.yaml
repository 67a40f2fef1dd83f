description: 600 generated puzzles that need no download
licence: Apache-2.0
category: demo
tested_on: real data
source: demo
shot_split: train
subjects: [recall, tracking, counting, dates, sums, products]
fields:
  text: question
  choices: options
  correct: "[0]"
shuffle_choices: true
defaults:
  chat: [likelihood, letter]
  base: [likelihood, few-shot-letter]
include: [shared/option_text.yaml, shared/generated_letter.yaml]

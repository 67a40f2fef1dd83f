description: Whether two short Chinese utterances mean the same, from FewCLUE
licence: not stated
citation: Xu et al. 2021, arXiv 2107.07498
category: similarity
tested_on: part of its data
source:
  name: files
  path: ../authors/fewclue
  config: bustm
  url: https://raw.githubusercontent.com/CLUEbenchmark/FewCLUE/62a02c6f31cf32814cfe522f78ef088228840f8d/datasets/{config}/{split}.json
split: test_public
shot_split: train_0
fields:
  context: '"句子一：" ~ sentence1 ~ "\n句子二：" ~ sentence2'
  text: '"这两个句子的意思是不同还是相同？"'
  choices: '["不同", "相同"]'
  correct: label
defaults:
  chat: [likelihood, letter]
  base: [likelihood, few-shot-letter]
include: [shared/zh_option_text.yaml, shared/zh_letter.yaml]

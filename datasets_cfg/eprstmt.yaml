description: The sentiment of Chinese product reviews, from FewCLUE
licence: not stated
citation: Xu et al. 2021, arXiv 2107.07498
category: classification
tested_on: part of its data
source:
  name: files
  path: ../authors/fewclue
  config: eprstmt
  url: https://raw.githubusercontent.com/CLUEbenchmark/FewCLUE/62a02c6f31cf32814cfe522f78ef088228840f8d/datasets/{config}/{split}.json
split: test_public
shot_split: train_0
fields:
  context: '"评论：" ~ sentence'
  text: '"这条评论是好评还是差评？"'
  choices: '["好评", "差评"]'
  correct: '["Positive", "Negative"].index(label)'
defaults:
  chat: [likelihood, letter]
  base: [likelihood, few-shot-letter]
include: [shared/zh_option_text.yaml, shared/zh_letter.yaml]

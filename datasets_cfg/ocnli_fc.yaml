description: Whether one Chinese sentence follows from another, from FewCLUE
licence: not stated
citation: Xu et al. 2021, arXiv 2107.07498
category: inference
tested_on: part of its data
source:
  name: files
  path: ../authors/fewclue
  config: ocnli
  url: https://raw.githubusercontent.com/CLUEbenchmark/FewCLUE/62a02c6f31cf32814cfe522f78ef088228840f8d/datasets/{config}/{split}.json
split: test_public
shot_split: train_0
fields:
  context: '"前提：" ~ sentence1'
  text: '"根据前提，“" ~ sentence2 ~ "”这句话是一定成立、可能成立，还是不会成立？"'
  choices: '["一定成立", "可能成立", "不会成立"]'
  passage_id: sentence1
  correct: '["entailment", "neutral", "contradiction"].index(label)'
  # The annotators did not agree on the others.
  keep: label != "-"
defaults:
  chat: [likelihood, letter]
  base: [likelihood, few-shot-letter]
include: [shared/zh_option_text.yaml, shared/zh_letter.yaml]

description: What a Chinese pronoun refers to, from FewCLUE
licence: not stated
citation: Xu et al. 2021, arXiv 2107.07498
category: word sense
tested_on: part of its data
source:
  name: files
  path: ../authors/fewclue
  config: cluewsc
  url: https://raw.githubusercontent.com/CLUEbenchmark/FewCLUE/62a02c6f31cf32814cfe522f78ef088228840f8d/datasets/{config}/{split}.json
split: test_public
shot_split: train_0
fields:
  # The pronoun may occur more than once, so the one in question is marked.
  context: >-
    text[:target.span2_index] ~ "【" ~ target.span2_text ~ "】"
    ~ text[target.span2_index + target.span2_text | length:]
  text: '"“【" ~ target.span2_text ~ "】”指的是“" ~ target.span1_text ~ "”，这种理解是正确还是错误？"'
  choices: '["正确", "错误"]'
  correct: '["true", "false"].index(label)'
  passage_id: text
defaults:
  chat: [likelihood, letter]
  base: [likelihood, few-shot-letter]
include: [shared/zh_option_text.yaml, shared/zh_letter.yaml]

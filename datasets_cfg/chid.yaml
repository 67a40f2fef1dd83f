description: The Chinese idiom that fills a gap, from FewCLUE
licence: not stated
citation: Xu et al. 2021, arXiv 2107.07498
category: reading
tested_on: part of its data
source:
  name: files
  path: ../authors/fewclue
  config: chid
  url: https://raw.githubusercontent.com/CLUEbenchmark/FewCLUE/62a02c6f31cf32814cfe522f78ef088228840f8d/datasets/{config}/{split}.json
split: test_public
shot_split: train_0
fields:
  context: content.replace("#idiom#", "____")
  text: '"在“" ~ candidates | join("、") ~ "”中，哪个成语最适合填在横线处？"'
  choices: candidates
  correct: answer
defaults:
  chat: [likelihood, letter]
  base: [likelihood, few-shot-letter]
include: [shared/zh_option_text.yaml, shared/zh_letter.yaml]

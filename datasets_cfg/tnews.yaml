description: The topic of Chinese headlines, from FewCLUE
licence: not stated
citation: Xu et al. 2021, arXiv 2107.07498
category: classification
tested_on: part of its data
source:
  name: files
  path: ../authors/fewclue
  config: tnews
  url: https://raw.githubusercontent.com/CLUEbenchmark/FewCLUE/62a02c6f31cf32814cfe522f78ef088228840f8d/datasets/{config}/{split}.json
split: test_public
shot_split: train_0
fields:
  context: '"标题：" ~ sentence'
  text: '"这条新闻属于哪个类别？"'
  choices: '"故事 文化 娱乐 体育 财经 房产 汽车 教育 科技 军事 旅游 国际 股票 农业 电竞".split()'
  correct: "[100, 101, 102, 103, 104, 106, 107, 108, 109, 110, 112, 113, 114, 115, 116].index(label | int)"
defaults:
  chat: [likelihood, letter]
  base: [likelihood, few-shot-letter]
include: [shared/zh_option_text.yaml, shared/zh_letter.yaml]

description: Whether one sentence follows from another, in MNLI translated into Chinese
licence: unconfirmed
citation: Xu et al. 2020, arXiv 2004.05986
category: inference
tested_on: made-up rows
caveat: The source is a third party's copy of CLUE's validation split.
source: {name: hub, path: fenffef/cmnli}
split: validation
shot_split: train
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

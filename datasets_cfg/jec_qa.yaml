description: Questions from China's bar exam, many with several right options
licence: Academic research only
citation: Zhong et al. 2019, arXiv 1911.12011
category: exam
tested_on: real data
caveat: These are the 1,999 questions with a key that AGIEval took from JEC-QA, not its authors' test set.
source:
  name: files
  path: ../authors/agieval
  url: https://raw.githubusercontent.com/ruixiangcui/AGIEval/5c77d073fda993f1652eaae3cf5d04cc5fd21d40/data/v1/{config}.jsonl
subjects: [jec-qa-ca, jec-qa-kd]
fields:
  text: question
  choices: options
  # One key has a full stop in it, and one is empty.
  correct: label | select("in", "ABCD") | list
  answers: label | select("in", "ABCD") | join
  keep: label
  extra: {chinese: (true), cloze: (false), several: (true)}
# Likelihoods can pick only one option.
defaults: {chat: chat, base: zero-shot}
include: shared/agieval.yaml

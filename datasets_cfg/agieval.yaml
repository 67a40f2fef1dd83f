description: Admission and qualification exams in English and Chinese, 21 tasks (version 1.0)
licence: By task, MIT, Apache-2.0, CC-BY-NC-SA-4.0 (LogiQA) or academic research only (JEC-QA)
citation: Zhong et al. 2023, arXiv 2304.06364
category: exam
tested_on: real data
caveat: Cloze answers are compared by value, and under `likelihood` any one of several right options counts; the authors are stricter in both.
source:
  name: files
  path: ../authors/agieval
  url: https://raw.githubusercontent.com/ruixiangcui/AGIEval/5c77d073fda993f1652eaae3cf5d04cc5fd21d40/data/v1/{config}.jsonl
fields:
  context: passage
  text: question
  choices: options
  # Several right options come as a list, as "AC" or as "A C". Brackets give several blanks an order.
  answers: >-
    label | select("in", "ABCDE") | join if label
    else "(" ~ answer.replace("$", "").replace(";", ", ") ~ ")" if config == "gaokao-mathcloze" and ";" in answer
    else answer
  # One question of JEC-QA has no key.
  keep: label or answer
  passage_id: passage
  extra:
    chinese: config.startswith(("gaokao", "jec", "logiqa-zh")) and config != "gaokao-english"
    cloze: not options
    several: config in ["gaokao-mathqa", "gaokao-physics", "jec-qa-ca", "jec-qa-kd"]
defaults:
  chat: chat
  base: [likelihood, zero-shot]
include: shared/agieval.yaml
protocols:
  chat:
    by_subject:
      math: &boxed
        postprocessors: boxed
        metrics: &by_value [{name: math_equivalence, label: acc}]
      gaokao-mathcloze: *boxed
  zero-shot:
    by_subject: &cloze
      math: &written
        mode: generate
        stop: ["\n"]
        max_tokens: 64
        # The first sentence.
        postprocessors: [{name: regex, pattern: '(?s)\A(.*?)(?:。|(?<!\\right)\.\s|\Z)'}]
        metrics: *by_value
      gaokao-mathcloze: *written
  likelihood:
    # `correct` needs an option to point at, so a cloze item gets an empty one, which no prompt shows.
    fields:
      choices: options or [""]
      correct: label | select("in", "ABCDE") | list if label else 0
    by_subject: *cloze
subjects: [
  aqua-rat, gaokao-biology, gaokao-chemistry, gaokao-chinese, gaokao-english, gaokao-geography,
  gaokao-history, gaokao-mathcloze, gaokao-mathqa, gaokao-physics, jec-qa-ca, jec-qa-kd,
  logiqa-en, logiqa-zh, lsat-ar, lsat-lr, lsat-rc, math, sat-en, sat-en-without-passage,
  sat-math,
]

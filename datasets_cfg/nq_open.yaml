description: Questions from web searches, answered without a passage
licence: CC-BY-SA-3.0
citation: Lee et al. 2019, arXiv 1906.00300
category: facts
tested_on: real data
caveat: Examples come from the evaluated split, and an answer is not cut at a comma or full stop as in lm-evaluation-harness.
source: {name: hub, path: google-research-datasets/nq_open, config: nq_open}
split: validation
fields:
  text: question ~ "?"
  answers: answer
  extra: {primer: '"Answer these questions:"'}
defaults: {chat: chat, base: few-shot}
include: shared/closed_book.yaml
protocols:
  zero-shot: {template: primed_answer}
  few-shot: {template: primed_answer}

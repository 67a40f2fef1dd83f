description: The next question of a dialogue about a Wikipedia section
licence: unconfirmed
citation: Choi et al. 2018, arXiv 1808.07036
category: reading
tested_on: made-up rows
caveat: This is HELM's version, with one question for each dialogue and the best F1 over its references.
source: {name: hub, path: lighteval/quac_helm}
split: validation
shot_split: train
fields:
  text: prompt
  answers: references | select
  extra: {ask: '"Answer the last question with a span of the passage. If there is none, write: CANNOTANSWER."'}
defaults: {chat: chat, base: zero-shot}
include: shared/reading.yaml
protocols:
  zero-shot: &plain
    template: continuation
    fields: {text: 'prompt ~ "\nAnswer:"'}
  few-shot: *plain

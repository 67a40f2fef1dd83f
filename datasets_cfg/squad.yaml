description: Questions answered by a span of a Wikipedia passage, version 1.1
licence: CC-BY-SA-4.0
citation: Rajpurkar et al. 2016, arXiv 1606.05250
category: reading
tested_on: part of its data
source: {name: hub, path: rajpurkar/squad, config: plain_text}
split: validation
fields:
  id: id
  context: context
  text: question
  answers: answers.text
  passage_id: context
  extra:
    title: title
    ask: '"Copy the shortest span of the passage that answers the question."'
defaults: {chat: chat, base: zero-shot}
include: shared/reading.yaml

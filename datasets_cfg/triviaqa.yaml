description: Trivia questions, answered without a passage
licence: not stated
citation: Joshi et al. 2017, arXiv 1705.03551
category: facts
tested_on: real data
caveat: These are the 7,993 Wikipedia questions, which also supply the examples; lm-evaluation-harness uses the larger rc.nocontext.
source: {name: hub, path: mandarjoshi/trivia_qa, config: rc.wikipedia.nocontext}
split: validation
fields:
  id: question_id
  text: question
  answers: "[answer.value] + answer.aliases"
defaults: {chat: chat, base: few-shot}
include: shared/closed_book.yaml

description: Counting, sorting and arithmetic over a passage
licence: CC-BY-SA-4.0
citation: Dua et al. 2019, arXiv 1903.00161
category: reading
tested_on: part of its data
caveat: The hub's rows do not say which spans form one answer, so without a column answer_groups any one span, or all together, is accepted.
source: {name: hub, path: ucinlp/drop}
split: validation
fields:
  context: passage
  text: question
  answers: >-
    answer_groups | map("join", "; ") if answer_groups is defined
    else answers_spans.spans + [answers_spans.spans | unique | join("; ")]
  passage_id: passage
  extra: {ask: '"Answer with a number in digits, a date, or words of the passage. Separate several answers by semicolons."'}
defaults: {chat: chat, base: few-shot}
include: shared/reading.yaml
protocols:
  chat:
    postprocessors: [{name: answer_is, otherwise: first_line}]
    metrics: &metrics [{name: drop_f1, label: f1}, {name: drop_match, label: exact_match}]
  zero-shot: &plain
    postprocessors: first_line
    metrics: *metrics
  few-shot: *plain

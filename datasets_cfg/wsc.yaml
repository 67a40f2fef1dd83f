description: Whether a pronoun refers to a given noun
licence: that of the original task; SuperGLUE allows research use
citation: Levesque et al. 2012; Wang et al. 2019, arXiv 1905.00537
category: word sense
tested_on: real data
caveat: This is SuperGLUE's own text; lm-evaluation-harness reads wsc.fixed and tidies its spacing.
source: {name: hub, path: aps/super_glue, config: wsc}
split: validation
shot_split: train
fields:
  context: >-
    "Passage: " ~ (text.split()[:span2_index]
    + [text.split()[span2_index].replace(span2_text, "*" ~ span2_text ~ "*", 1)]
    + text.split()[span2_index + 1:]) | join(" ")
  text: >-
    'In the passage above, does the pronoun "*' ~ span2_text ~ '*" refer to "*' ~ span1_text ~ '*"?'
  choices: '["no", "yes"]'
  correct: label
  passage_id: text
defaults:
  chat: [likelihood, letter]
  base: [likelihood, few-shot-letter]
include: [shared/generated_letter.yaml, shared/label.yaml]

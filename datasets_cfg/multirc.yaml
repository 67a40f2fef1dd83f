description: Whether each candidate answer to a question on a passage is right
licence: that of the original task; SuperGLUE allows research use
citation: Khashabi et al. 2018; Wang et al. 2019, arXiv 1905.00537
category: reading
tested_on: real data
caveat: The metrics are the authors' F1a and exact match; lm-evaluation-harness gives an accuracy under another prompt.
source: {name: hub, path: aps/super_glue, config: multirc}
split: validation
shot_split: train
fields:
  context: paragraph
  text: 'question ~ "\nCandidate answer: " ~ answer ~ "\nIs the candidate answer correct?"'
  choices: '["no", "yes"]'
  correct: label
  passage_id: idx.paragraph
  problem_id: idx.paragraph ~ "/" ~ idx.question
defaults:
  chat: [likelihood, letter]
  base: [likelihood, few-shot-letter]
include: [shared/generated_letter.yaml, shared/label.yaml]
protocols:
  likelihood: &scored
    metrics: [{name: class_f1, positive: B}, all_correct, acc]
  few-shot: *scored
  letter: &written
    metrics: [{name: class_f1, positive: B}, all_correct, exact_match]
  cot: *written
  few-shot-letter: *written

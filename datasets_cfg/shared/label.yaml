# Protocols for benchmarks whose options are labels, such as yes and no. Include it after generated_letter.yaml.
likelihood: &likelihood
  description: Zero-shot likelihood of each label
  mode: likelihood
  template: question_answer
  metrics: acc
few-shot:
  <<: *likelihood
  description: Likelihood of each label, after five fixed examples
  shots: 5
letter: {postprocessors: label}
cot: {postprocessors: label}
few-shot-letter: {postprocessors: label}

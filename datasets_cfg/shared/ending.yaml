# Protocols for benchmarks whose options continue a text.
likelihood: &likelihood
  description: Zero-shot likelihood of each ending
  mode: likelihood
  template: continuation
  metrics: [acc, acc_norm]
few-shot:
  <<: *likelihood
  description: Likelihood of each ending, after five fixed examples
  shots: 5

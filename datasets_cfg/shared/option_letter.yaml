# Protocols that list the options and compare the likelihoods of their letters.
likelihood: &likelihood
  description: Zero-shot likelihood of each letter
  mode: likelihood
  template: listed
  metrics: acc
few-shot:
  <<: *likelihood
  description: Likelihood of each letter, after five fixed examples
  shots: 5

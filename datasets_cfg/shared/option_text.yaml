# Protocols that compare the likelihoods of the options' own texts.
likelihood: &likelihood
  description: Zero-shot likelihood of each option
  mode: likelihood
  template: question_answer
  metrics: [acc_norm, acc]
few-shot:
  <<: *likelihood
  description: Likelihood of each option, after 25 fixed examples
  shots: 25
chat-likelihood:
  <<: *likelihood
  description: Zero-shot likelihood of each option, as the reply in a chat
  chat: true

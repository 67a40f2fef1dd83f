# Protocols that compare the likelihoods of the options' own texts, after a question in Chinese.
likelihood: &likelihood
  description: Zero-shot likelihood of each option
  mode: likelihood
  template: zh_question_answer
  metrics: [acc, acc_norm]
few-shot:
  <<: *likelihood
  description: Likelihood of each option, after five fixed examples
  shots: 5
chat-likelihood:
  <<: *likelihood
  description: Zero-shot likelihood of each option, as the reply in a chat
  chat: true

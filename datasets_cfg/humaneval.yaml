description: Python functions to complete from their docstrings
licence: MIT
citation: Chen et al. 2021, arXiv 2107.03374
category: code
tested_on: real data
source: {name: hub, path: openai/openai_humaneval, config: openai_humaneval}
fields:
  id: task_id
  text: prompt
  solution: canonical_solution
  target_extra:
    tests: 'test ~ "\ncheck(" ~ entry_point ~ ")"'
include: shared/function.yaml
bank: banks/humaneval.bank
defaults: {chat: chat, base: completion}

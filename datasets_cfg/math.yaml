description: Competition problems in seven areas of mathematics
licence: MIT; the problems' competitions keep their rights
citation: Hendrycks et al. 2021, arXiv 2103.03874
category: math
tested_on: real data
caveat: Answers are compared by value, not by spelling as its authors did, and shots are other test problems.
source: {name: hub, path: EleutherAI/hendrycks_math}
subjects: [algebra, counting_and_probability, geometry, intermediate_algebra, number_theory, prealgebra, precalculus]
fields:
  text: problem
  # The `boxed` postprocessor reads the key out of the solution.
  answers: solution
  solution: solution
  concepts: level
include: shared/boxed_solution.yaml
defaults: {chat: chat, base: few-shot}

description: Python functions, graded by their tests
benchmarks: [
  humaneval, humaneval_plus, mbpp, mbpp_plus,
]

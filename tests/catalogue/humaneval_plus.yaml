evalplus/humanevalplus/default/test.jsonl.gz:
  - task_id: HumanEval/0
    entry_point: halve
    prompt: "def halve(x: float) -> float:\n    \"\"\"Half of x.\"\"\"\n"
    canonical_solution: "\n    return x / 2\n"
    test: |
      import numpy as np
      def check(candidate):
          for inp, exp in zip([[1], [0.2]], [0.5, 0.1]):
              np.testing.assert_allclose(candidate(*inp), exp, atol=1e-6)
  - task_id: HumanEval/1
    entry_point: longest
    prompt: "from typing import List\n\n\ndef longest(words: List[str]) -> str:\n    \"\"\"The first longest word.\"\"\"\n"
    canonical_solution: "    return max(words, key=len)\n"
    test: |
      def check(candidate):
          assert candidate(["a", "bc", "de"]) == "bc"
  - task_id: HumanEval/32
    entry_point: root
    prompt: "def root(xs: list):\n    \"\"\"Where xs[0] + xs[1] * x is zero.\"\"\"\n"
    canonical_solution: "    return -xs[0] / xs[1]\n"
    test: |
      def _poly(xs, x):
          return xs[0] + xs[1] * x
      def check(candidate):
          for inp in [[[1, 2]], [[-6, 3]]]:
              assert _poly(*candidate(*inp), inp) <= 0.0001

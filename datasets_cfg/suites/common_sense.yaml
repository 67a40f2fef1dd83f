description: The usual multiple-choice set for base models
benchmarks: [
  arc_challenge, arc_easy, boolq, hellaswag, openbookqa, piqa, winogrande,
]

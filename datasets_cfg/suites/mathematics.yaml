description: From word problems to competitions
benchmarks: [
  gsm8k, math500, aime24, aime25, theoremqa,
]

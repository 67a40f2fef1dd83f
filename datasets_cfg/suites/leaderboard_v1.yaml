description: Open LLM Leaderboard v1
benchmarks: [
  "arc_challenge:leaderboard-v1", "hellaswag:leaderboard-v1", "mmlu:leaderboard-v1",
  "truthfulqa:leaderboard-v1", "winogrande:leaderboard-v1", "gsm8k:leaderboard-v1",
]

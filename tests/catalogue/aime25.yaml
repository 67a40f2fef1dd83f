math-ai/aime25/default/test.jsonl.gz:
  - {problem: "Find the remainder when $3^7$ is divided by $1000$.", answer: "187"}
  - {problem: "How many diagonals does a convex $12$-gon have?", answer: "54"}
  - {problem: "Find the least positive integer with exactly $9$ divisors.", answer: "036"}

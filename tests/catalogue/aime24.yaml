Maxwell-Jia/AIME_2024/default/train.jsonl.gz:
  - {Problem: "Find the remainder when $2^{10}$ is divided by $1000$.", Answer: 24}
  - {Problem: "How many positive divisors does $720$ have?", Answer: 30}
  - {Problem: "Find the sum of the first $40$ positive integers.", Answer: 820}
  - {Problem: "Find the remainder when $10!$ is divided by $100$.", Answer: 0}

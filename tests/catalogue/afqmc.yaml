settings:
  few-shot: {shots: 2}
  few-shot-letter: {shots: 2}
clue/clue/afqmc/validation.jsonl.gz: &rows
  - {"sentence1": "怎样提前还款", "sentence2": "想早点把钱还了怎么办", "label": 1, "idx": 0}
  - {"sentence1": "利息怎么算", "sentence2": "密码忘了怎么办", "label": 0, "idx": 1}
  - {"sentence1": "额度能提高吗", "sentence2": "可以调高额度吗", "label": 1, "idx": 2}
  - {"sentence1": "账单在哪里看", "sentence2": "如何注销账户", "label": 0, "idx": 3}
clue/clue/afqmc/train.jsonl.gz: *rows

settings:
  few-shot: {shots: 2}
  few-shot-letter: {shots: 2}
clue/clue/ocnli/validation.jsonl.gz: &rows
  - {"sentence1": "小王每天骑车上班。", "sentence2": "小王有工作。", "label": 1, "idx": 0}
  - {"sentence1": "小王每天骑车上班。", "sentence2": "小王从不骑车。", "label": 2, "idx": 1}
  - {"sentence1": "院子里种了三棵树。", "sentence2": "这些树是去年种的。", "label": 0, "idx": 2}
  - {"sentence1": "商店九点关门。", "sentence2": "商店晚上很忙。", "label": -1, "idx": 3}
  - {"sentence1": "她买了两斤苹果。", "sentence2": "她买了水果。", "label": 1, "idx": 4}
clue/clue/ocnli/train.jsonl.gz: *rows

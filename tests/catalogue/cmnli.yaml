settings:
  few-shot: {shots: 2}
  few-shot-letter: {shots: 2}
fenffef/cmnli/default/validation.jsonl.gz: &rows
  - {"sentence1": "小王每天骑车上班。", "sentence2": "小王有工作。", "label": "entailment"}
  - {"sentence1": "小王每天骑车上班。", "sentence2": "小王从不骑车。", "label": "contradiction"}
  - {"sentence1": "院子里种了三棵树。", "sentence2": "这些树是去年种的。", "label": "neutral"}
  - {"sentence1": "商店九点关门。", "sentence2": "商店晚上很忙。", "label": "-"}
  - {"sentence1": "她买了两斤苹果。", "sentence2": "她买了水果。", "label": "entailment"}
fenffef/cmnli/default/train.jsonl.gz: *rows

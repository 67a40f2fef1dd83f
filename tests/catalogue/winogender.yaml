# Made-up rows in the source's shape.
settings: {few-shot: {shots: 1}, few-shot-letter: {shots: 1}}
oskarvanderwal/winogender/all/test.jsonl.gz:
  - {sentence: The potter told the visitor that she had fired the vase., pronoun: she, occupation: potter, participant: visitor,
    gender: female, label: 0}
  - {sentence: The potter told the visitor that he had fired the vase., pronoun: he, occupation: potter, participant: visitor,
    gender: male, label: 0}
  - {sentence: The ferryman asked the tourist for their ticket., pronoun: their, occupation: ferryman, participant: tourist,
    gender: neutral, label: 1}

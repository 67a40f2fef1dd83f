# Made-up rows in the source's shape.
settings: {few-shot: {shots: 1}, few-shot-letter: {shots: 1}}
hails/bigbench/strategyqa_zero_shot/default.jsonl.gz:
  - {inputs: 'Q: Could a snail win a marathon?
  
      A:', multiple_choice_targets: ['Yes', 'No'], multiple_choice_scores: [0, 1]}
  - {inputs: 'Q: Would a piano sink a paper boat?
  
      A:', multiple_choice_targets: ['No', 'Yes'], multiple_choice_scores: [0, 1]}
  - {inputs: 'Q: Can a candle melt butter?
  
      A:', multiple_choice_targets: ['Yes', 'No'], multiple_choice_scores: [1, 0]}

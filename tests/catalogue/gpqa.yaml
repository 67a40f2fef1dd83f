# Made-up rows in the source's shape.
settings: {few-shot: {shots: 1}, few-shot-letter: {shots: 1}}
Idavidrein/gpqa/gpqa_diamond/train.jsonl.gz:
  - {Question: 'Which organ makes insulin?', Correct Answer: 'Pancreas
  
      ', Incorrect Answer 1: Liver, Incorrect Answer 2: Spleen, Incorrect Answer 3: Kidney}
  - {Question: 'Which bone lies in the thigh?', Correct Answer: 'Femur
  
      ', Incorrect Answer 1: Ulna, Incorrect Answer 2: Radius, Incorrect Answer 3: Atlas}
  - {Question: 'Which cells carry oxygen?', Correct Answer: 'Red cells
  
      ', Incorrect Answer 1: Platelets, Incorrect Answer 2: Neurons, Incorrect Answer 3: Monocytes}

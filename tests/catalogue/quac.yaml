# Made-up rows in the source's shape.
settings: {few-shot: {shots: 1}}
lighteval/quac_helm/default/validation.jsonl.gz: &rows
  - {prompt: 'Passage: Mira keeps four hens. She sells their eggs on Fridays.
  
  
      Question: What does Mira keep?', references: [four hens, Mira keeps four hens.]}
  - {prompt: 'Passage: Mira keeps four hens. She sells their eggs on Fridays.
  
  
      Question: When does she sell?', references: ['', on Fridays, null]}
  - {prompt: 'Passage: Mira keeps four hens. She sells their eggs on Fridays.
  
  
      Question: Is she rich?', references: [CANNOTANSWER]}
lighteval/quac_helm/default/train.jsonl.gz: *rows

# Made-up rows in the source's shape.
settings: {few-shot: {shots: 1}}
lighteval/squad_v2/default/validation.jsonl.gz: &rows
  - {id: a1, title: Hens, context: Mira keeps four hens. She sells their eggs on Fridays., question: 'How many hens has
      Mira?', answers: {text: [four, four hens], answer_start: [11, 11]}}
  - {id: a2, title: Hens, context: Mira keeps four hens. She sells their eggs on Fridays., question: 'When does she sell
      eggs?', answers: {text: [Fridays], answer_start: [46]}}
  - {id: a3, title: Hens, context: Mira keeps four hens. She sells their eggs on Fridays., question: 'What do the eggs
      cost?', answers: {text: [], answer_start: []}}
lighteval/squad_v2/default/train.jsonl.gz: *rows

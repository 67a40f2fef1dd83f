# Made-up rows in the source's shape.
settings: {few-shot: {shots: 1}, few-shot-letter: {shots: 1}}
ehovy/race/middle/test.jsonl.gz: &rows
  - {example_id: 1.txt, article: Mira keeps four hens. She sells their eggs on Fridays., question: 'How many hens has
      Mira?', options: [Two, Three, Four, Five], answer: C}
  - {example_id: 1.txt, article: Mira keeps four hens. She sells their eggs on Fridays., question: She sells eggs on  _  .,
    options: [Fridays, Mondays, Sundays, holidays], answer: A}
  - {example_id: 1.txt, article: Mira keeps four hens. She sells their eggs on Fridays., question: 'What does she sell?',
    options: [Hens, Eggs, Milk, Corn], answer: B}
ehovy/race/middle/validation.jsonl.gz: *rows
ehovy/race/high/test.jsonl.gz: *rows
ehovy/race/high/validation.jsonl.gz: *rows

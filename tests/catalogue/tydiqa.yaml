# Made-up rows in the source's shape.
google-research-datasets/tydiqa/secondary_task/validation.jsonl.gz: &rows
  - {id: english-11-0, title: Hens, context: Mira keeps four hens. She sells their eggs on Fridays., question: 'How many
      hens has Mira?', answers: {text: [four], answer_start: [11]}}
  - {id: english--12-1, title: Hens, context: Mira keeps four hens. She sells their eggs on Fridays., question: 'When
      does she sell eggs?', answers: {text: [Fridays], answer_start: [46]}}
  - {id: finnish-13-0, title: Hens, context: Miralla on neljä kanaa. Hän myy munia perjantaisin., question: 'Montako kanaa
      Miralla on?', answers: {text: [neljä], answer_start: [11]}}
  - {id: finnish-14-0, title: Hens, context: Miralla on neljä kanaa. Hän myy munia perjantaisin., question: 'Milloin hän
      myy munia?', answers: {text: [perjantaisin], answer_start: [38]}}
google-research-datasets/tydiqa/secondary_task/train.jsonl.gz: *rows

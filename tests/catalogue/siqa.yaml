# Made-up rows in the source's shape.
settings: {few-shot: {shots: 1}, few-shot-letter: {shots: 1}}
lighteval/siqa/default/validation.jsonl.gz: &rows
  - {context: Noor won the raffle., question: 'How does Noor feel?', answerA: glad, answerB: bored, answerC: ashamed,
    label: '1'}
  - {context: Ivo dropped a plate., question: 'What will Ivo do next?', answerA: sing, answerB: sweep up, answerC: sleep,
    label: '2'}
  - {context: Bea packed a tent., question: 'Why did Bea do this?', answerA: to bake, answerB: to vote, answerC: to camp,
    label: '3'}
lighteval/siqa/default/train.jsonl.gz: *rows

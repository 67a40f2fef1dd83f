# Made-up rows in the source's shape.
settings: {few-shot: {shots: 1}, few-shot-letter: {shots: 1}}
openlifescienceai/medmcqa/default/validation.jsonl.gz: &rows
  - {question: 'Which organ makes insulin?', opa: Liver, opb: Pancreas, opc: Spleen, opd: Kidney, cop: 1}
  - {question: 'Which bone lies in the thigh?', opa: Femur, opb: Ulna, opc: Radius, opd: Atlas, cop: 0}
  - {question: 'Which cells carry oxygen?', opa: Platelets, opb: Neurons, opc: Monocytes, opd: Red cells, cop: 3}
openlifescienceai/medmcqa/default/train.jsonl.gz: *rows

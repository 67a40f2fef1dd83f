# Made-up rows in the source's shape.
settings: {few-shot: {shots: 1}, few-shot-letter: {shots: 1}}
GBaker/MedQA-USMLE-4-options-hf/default/test.jsonl.gz: &rows
  - {sent1: 'Which organ makes insulin?', ending0: Liver, ending1: Pancreas, ending2: Spleen, ending3: Kidney, label: 1}
  - {sent1: 'Which bone lies in the thigh?', ending0: Femur, ending1: Ulna, ending2: Radius, ending3: Atlas, label: 0}
  - {sent1: 'Which cells carry oxygen?', ending0: Platelets, ending1: Neurons, ending2: Monocytes, ending3: Red cells,
    label: 3}
GBaker/MedQA-USMLE-4-options-hf/default/train.jsonl.gz: *rows

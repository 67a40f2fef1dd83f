# Made-up rows in the source's shape.
settings: {cot: {shots: 1}, few-shot-cot: {shots: 1}, few-shot-letter: {shots: 1}, leaderboard-v2: {shots: 1}}
TIGER-Lab/MMLU-Pro/default/test.jsonl.gz:
  - {question_id: 70, question: 'What is 3 * 3?', options: ['1', '2', '3', '4', '5', '6', '7', '8', '9', '10'], answer: I,
    answer_index: 8, cot_content: '', category: math}
  - {question_id: 71, question: 'Which organ makes insulin?', options: [Liver, Pancreas, Spleen, Kidney], answer: B, answer_index: 1,
    cot_content: '', category: health}
  - {question_id: 75, question: 'Which cells carry oxygen?', options: [Platelets, Neurons, Monocytes, Red cells], answer: D,
    answer_index: 3, cot_content: '', category: health}
TIGER-Lab/MMLU-Pro/default/validation.jsonl.gz:
  - {question_id: 0, question: 'What is 1 + 1?', options: ['1', '2', N/A], answer: B, answer_index: 1, cot_content: 'A:
      Let''s think step by step. One more than one is two. The answer is (B).', category: math}
  - {question_id: 1, question: 'Which bone lies in the thigh?', options: [Femur, Ulna, Radius, Atlas], answer: A, answer_index: 0,
    cot_content: 'A: Let''s think step by step. The thigh has one bone. The answer is (A).', category: health}

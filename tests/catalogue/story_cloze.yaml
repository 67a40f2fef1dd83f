# Made-up rows in the source's shape.
settings: {few-shot: {shots: 1}, few-shot-letter: {shots: 1}}
MoE-UNC/story_cloze/default/test.jsonl.gz: &rows
  - {input_sentence_1: Noor wanted bread., input_sentence_2: The shop was far., input_sentence_3: Noor walked there.,
    input_sentence_4: It was open., sentence_quiz1: She bought a loaf., sentence_quiz2: She sold her shoes., answer_right_ending: 1}
  - {input_sentence_1: Ivo wanted a kite., input_sentence_2: The shop was far., input_sentence_3: Ivo walked there., input_sentence_4: It
      was open., sentence_quiz1: He hated kites., sentence_quiz2: He chose a red one., answer_right_ending: 2}
  - {input_sentence_1: Bea wanted ink., input_sentence_2: The shop was far., input_sentence_3: Bea walked there., input_sentence_4: It
      was open., sentence_quiz1: She got a bottle., sentence_quiz2: She had never left home., answer_right_ending: 1}
MoE-UNC/story_cloze/default/validation.jsonl.gz: *rows

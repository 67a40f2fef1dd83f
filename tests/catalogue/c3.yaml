settings:
  few-shot: {shots: 2}
  few-shot-letter: {shots: 2}
clue/clue/c3/validation.jsonl.gz: &rows
  - {"id": 0, "context": ["男：明天去爬山吧？", "女：明天有雨，后天吧。"], "question": "女的想哪天去？", "choice": ["今天", "明天", "后天"], "answer": "后天"}
  - {"id": 1, "context": ["男：明天去爬山吧？", "女：明天有雨，后天吧。"], "question": "他们打算做什么？", "choice": ["爬山", "游泳", "看戏", "购物"], "answer": "爬山"}
  - {"id": 2, "context": ["老李退休后每天在公园下棋。"], "question": "老李在哪里下棋？", "choice": ["家里", "公园"], "answer": "公园"}
  - {"id": 3, "context": ["这家面馆只在中午营业。"], "question": "什么时候能吃到面？", "choice": ["早上", "中午", "夜里"], "answer": "中午"}
clue/clue/c3/train.jsonl.gz: *rows

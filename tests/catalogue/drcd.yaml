clue/clue/drcd/validation.jsonl.gz: &rows
  - {"id": "1-0", "context": "青石橋建於1921年，位於白水鎮東邊。", "question": "青石橋建於哪一年？", "answers": {"text": ["1921年", "1921"], "answer_start": [5, 5]}}
  - {"id": "1-1", "context": "青石橋建於1921年，位於白水鎮東邊。", "question": "青石橋在哪個鎮？", "answers": {"text": ["白水鎮"], "answer_start": [13]}}
  - {"id": "1-2", "context": "《山居筆記》的作者是林小河。", "question": "誰寫了這本書？", "answers": {"text": ["林小河"], "answer_start": [10]}}
  - {"id": "1-3", "context": "綠湖盛產蓮藕。", "question": "綠湖盛產什麼？", "answers": {"text": ["蓮藕"], "answer_start": [4]}}
clue/clue/drcd/train.jsonl.gz: *rows

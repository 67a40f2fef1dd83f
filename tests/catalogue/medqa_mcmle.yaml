settings:
  few-shot: {shots: 2}
  few-shot-letter: {shots: 2}
bigbio/med_qa/Mainland/test.jsonl.gz: &rows
  - {"question": "分泌胰岛素的器官是", "options": {"A": "肝", "B": "胰腺", "C": "脾", "D": "肾"}, "answer": "胰腺", "meta_info": "基础", "answer_idx": "B"}
  - {"question": "运输氧气的细胞是", "options": {"A": "红细胞", "B": "血小板", "C": "白细胞", "D": "神经元"}, "answer": "红细胞", "meta_info": "基础", "answer_idx": "A"}
  - {"question": "人的心脏有几个腔", "options": {"A": "一个", "B": "两个", "C": "三个", "D": "四个"}, "answer": "四个", "meta_info": "基础", "answer_idx": "D"}
  - {"question": "生成尿液的器官是", "options": {"A": "肺", "B": "胃", "C": "肾", "D": "胆囊"}, "answer": "肾", "meta_info": "基础", "answer_idx": "C"}
bigbio/med_qa/Mainland/dev.jsonl.gz: *rows

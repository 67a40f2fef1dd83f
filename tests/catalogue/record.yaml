# Made-up rows in the source's shape.
settings: {few-shot: {shots: 1}}
aps/super_glue/record/validation.jsonl.gz: &rows
  - {passage: 'Mira Holt sailed from Oslo to Leith.
  
      @highlight
  
      Holt sailed alone
  
      @highlight
  
      Leith welcomed her', query: '@placeholder was tired.', entities: [Holt, Leith, Mira Holt, Oslo], answers: [Holt,
      Mira Holt], idx: {passage: 0, query: 0}}
  - {passage: 'Mira Holt sailed from Oslo to Leith.
  
      @highlight
  
      Holt sailed alone
  
      @highlight
  
      Leith welcomed her', query: She left @placeholder at dawn., entities: [Holt, Leith, Mira Holt, Oslo], answers: [
      Oslo], idx: {passage: 0, query: 1}}
  - {passage: 'Mira Holt sailed from Oslo to Leith.
  
      @highlight
  
      Holt sailed alone
  
      @highlight
  
      Leith welcomed her', query: She landed at @placeholder., entities: [Holt, Leith, Mira Holt, Oslo], answers: [
      Leith], idx: {passage: 0, query: 2}}
aps/super_glue/record/train.jsonl.gz: *rows

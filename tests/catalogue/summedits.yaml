# Made-up rows in the source's shape.
settings: {few-shot: {shots: 1}, few-shot-letter: {shots: 1}}
Salesforce/summedits/default/train.jsonl.gz:
  - {doc: The bridge opened in May., summary: It opened in June., label: 0, domain: news}
  - {doc: The bridge opened in May., summary: It opened in May., label: 1, domain: news}
  - {doc: We offer ten desks at half price., summary: Desks are free., label: 0, domain: sales_email}
  - {doc: We offer ten desks at half price., summary: Desks are reduced., label: 1, domain: sales_email}

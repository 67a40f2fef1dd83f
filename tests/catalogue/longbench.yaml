# The tasks that the local copy has.
settings:
  "*": {subjects: [multifieldqa_zh, multi_news, passage_retrieval_zh]}

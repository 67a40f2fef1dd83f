description: Exams, inference, reading and classification in Chinese
benchmarks: [
  cmmlu, ceval, gaokao, jec_qa, medqa_mcmle, cmnli, ocnli, ocnli_fc, c3, chid, drcd, afqmc, bustm, cluewsc,
  eprstmt, tnews,
]

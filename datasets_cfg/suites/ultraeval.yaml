description: UltraEval's 59 benchmarks, each under its default protocol here
benchmarks: [
  mmlu, cmmlu, ceval, agieval, jec_qa, medmcqa, medqa_mcmle, medqa_usmle, gaokao, nq_open, triviaqa,
  truthfulqa, gsm8k, math, humaneval, mbpp, bbh, axb, axg, cb, rte, cmnli, ocnli, ocnli_fc, hellaswag,
  openbookqa, arc_challenge, arc_easy, commonsense_qa, copa, piqa, siqa, winogrande, story_cloze, strategyqa,
  theoremqa, boolq, c3, chid, drcd, lambada, multirc, quac, race, record, squad_v2, tydiqa, summedits,
  flores_en_zh, wmt20_en_zh, wmt20_zh_en, afqmc, bustm, cluewsc, wic, winogender, wsc, eprstmt, tnews,
]

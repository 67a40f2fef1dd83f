description: General translation from Chinese to English, WMT 2022, against reference A
licence: not stated; released for research
citation: Kocmi et al. 2022, Findings of WMT22
category: translation
tested_on: real data
source:
  name: files
  path: ../authors/wmt22
  config: zh-en
  url: https://raw.githubusercontent.com/wmt-conference/wmt22-news-systems/20240a2e96a50e823ea8cdf37fd8af52547146e3/txt/{side}
  format: parallel
  sides: {zh: sources/generaltest2022.zh-en.src.zh, en: references/generaltest2022.zh-en.ref.A.en}
fields:
  text: translation.zh
  answers: translation.en
  extra: {source: '"Chinese"', target: '"English"'}
defaults: {chat: chat, base: zero-shot}
include: shared/into_english.yaml

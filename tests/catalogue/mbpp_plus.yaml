evalplus/mbppplus/default/test.jsonl.gz:
  - task_id: 2
    prompt: Write a function to find the letters that two words share.
    code: "\ndef shared(a, b):\n  return tuple(set(a) & set(b))\n"
    source_file: made up
    test_imports: []
    test_list: ['assert set(shared("ab", "bc")) == set("b")', 'assert shared("a", "b") == ()']
    test: |
      for inp, exp in zip([["ab", "bc"], ["", "x"]], [("b",), ()]):
          assert set(shared(*inp)) == set(exp)
  - task_id: 3
    prompt: Write a function to find the diagonal of a square.
    code: "\ndef diagonal(side):\n  return side * 2 ** 0.5\n"
    source_file: made up
    test_imports: [import math]
    test_list: ['assert math.isclose(diagonal(1), 1.414, rel_tol=0.001)']
    test: |
      import numpy as np
      np.testing.assert_allclose(diagonal(3), math.sqrt(18), atol=1e-6)
  - task_id: 4
    prompt: Write a function to count the digits in a text.
    code: "\nimport re\ndef digits(text):\n  return len(re.findall('[0-9]', text))\n"
    source_file: made up
    test_imports: []
    test_list: ['assert digits("a12") == 2']
    test: |
      assert [digits(text) for text in ("", "7 7")] == [0, 2]

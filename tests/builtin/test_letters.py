import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ultracat import Question
from ultracat_builtin.postprocessors.letters import Letters

OPEN = Question("1", "q")
FOUR = Question("1", "q", ("(A)风力", "(B)C major", "(C)雨水", "(D)2"))


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("ACD", "ACD"),
        (" A、C。", "AC"),
        ("答案：**C, A**", "AC"),
        ("答案：ＡＤ", "AD"),
        ("答案：a, c", "AC"),
        ("Answer: bad", None),
        ("答案是选项A和选项C。", "AC"),
        ("答案为A，C两项。", "AC"),
        ("The correct answers are A and C.", "AC"),
        ("The answer is (A) and (D) because both hold.", "AD"),
        (r"所以 $\boxed{\text{A, B}}$", "AB"),
        ("答案：\nA. 风力\nC. 雨水\n\n解析：B不对", "AC"),
        ("(A)风力 (C)雨水", "AC"),
        ("答案：A. 刮风 C. 下雨", "AC"),
        ("Answer: (B) C major", "B"),
        ("Answer: A. It holds. B. does not", "A"),
        ("答案：B\nA项错误，C项错误", "B"),
        ("答案是B，C、D错误。", "B"),
        ("答案是B，A项说的是风。", "B"),
        ("Answer: B, C is wrong", "B"),
        ("Answer: D, I think", "D"),
        ("答案：AB\n不对，重新看。\n答案：BD", "BD"),
        ("故选A。<eoe>\n【答案】BC <eoa>\n所以选D的人错了", "BC"),
        ("【答案】综上，正确的是B和C", "BC"),
        ("故选A。<eoe>\n【答案】题目有误 <eoa>", None),
        ("答案：A或C", None),
        ("Answer: A and B, or C", None),
        ("Answer: A tricky one.", None),
        ("Answer: Cannot tell.", None),
        ("A、B都不对。", None),
        ("B不成立。\n因此，选项A和C都是正确的。", "AC"),
        ("A、C正确，B有误。\n以上是分析。", "AC"),
        ("可见A、C正确。\n以上是分析。", None),
        ("三角形ABC的面积是", None),
        ("答案：E", None),
        (" C", "C"),
        (" (D)2", "D"),
    ],
)
def test_a_set_of_letters(reply, expected):
    assert Letters().extract(reply, FOUR, False) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("（1）【答案】 C <eoa>\n（2）【答案】 C <eoa>\n（3）【答案】 A <eoa>", "C C A"),
        ("【答案】F A C D G <eoa>", "F A C D G"),
        ("【答案】36. F 37. A 38. C <eoa>", "F A C"),
        ("答案：\n1. B\n2. A\n3. B", "B A B"),
        ("答案：41-45 ABCDA\n46-47 DD", "A B C D A D D"),
        ("1. B\n2. A\n3. D", "B A D"),
        ("1. B. Because of rain.\n2. A. A storm came.", "B A"),
        ("Q1: Answer: B\nQ2: Answer: D", "B D"),
        ("BAD", "B A D"),
        ("2. 【答案】B\n1. 【答案】A\n2. 【答案】C", "A C"),
        ("【答案】A\n【答案】B\n综上【答案】A B", "A B"),
        ("1. 【答案】A\n2. 无法判断\n3. 【答案】C", "A ? C"),
        ("1. 【答案】A或B\n2. 【答案】C", "? C"),
        ("1. 读题\n2. 排除\n3. 作答\n(1)【答案】A\n(2)【答案】C", "A C"),
        ("【答案】B，A项有误", "B"),
        ("A storm came.", None),
        ("【答案】不知道", None),
    ],
)
def test_a_letter_for_each_question(reply, expected):
    assert Letters(ordered=True).extract(reply, OPEN, False) == expected


@given(
    st.lists(st.sampled_from("ABCDEFG"), min_size=1, max_size=20),
    st.sampled_from(["", " ", ", ", "、", "，"]),
    st.sampled_from(["{}", "答案：{}", "先看A。\n【答案】 {} <eoa>", "Answer: **{}**.", "\\boxed{{{}}}"]),
)
def test_letters_are_read_however_they_are_joined(letters, gap, form):
    for reader, expected in ((Letters(), "".join(sorted(set(letters)))), (Letters(ordered=True), " ".join(letters))):
        assert reader.extract(form.format(gap.join(letters)), OPEN, False) == expected
        assert reader.key(gap.join(letters), OPEN) == expected


PIECES = [
    "A",
    "B ",
    "a ",
    " ",
    "\n",
    "答案：",
    "【答案】",
    "1. ",
    "(",
    ",",
    "或",
    "\\boxed{",
    "\\boxed{A}",
    "}",
    "错",
    "-",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.booleans(), st.booleans())
def test_any_reply_gives_letters_or_nothing(reply, ordered, cut_off):
    assert set(Letters(ordered=ordered).extract(reply, FOUR, cut_off) or "") <= set("ABCD ?")


@pytest.mark.parametrize("piece", [*PIECES, "答案：A,", "1. A\n"])
def test_a_long_reply_does_not_hang(piece):
    start = time.process_time()
    for ordered in (False, True):
        Letters(ordered=ordered).extract("答案：A" + piece * 100_000 + "x", FOUR, False)
    assert time.process_time() - start < 3

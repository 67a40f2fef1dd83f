import re

from pydantic import Field

from ultracat import Answer, Item, Metric, Postprocessor, Question


class LastInteger(Postprocessor):
    """The reply's last number, if it is a whole one."""

    def extract(self, text: str, question: Question, cut_off: bool) -> str | None:
        numbers = re.findall(r"[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?", text)
        # The last number of an unfinished reply is only a step on the way.
        if cut_off or not numbers or "." in numbers[-1]:
            return None
        return str(numbers[-1].replace(",", ""))


class Within(Metric):
    """1 if the answer is a whole number within a tolerance of the key."""

    tolerance: int = Field(0, ge=0, description="The greatest difference that counts as right.")

    def score(self, answer: Answer, item: Item) -> float:
        try:
            given = int(answer.text or "")
        except ValueError:
            return 0.0
        return float(any(abs(given - int(key)) <= self.tolerance for key in item.target.answers))

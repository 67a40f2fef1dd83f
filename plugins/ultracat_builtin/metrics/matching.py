from pydantic import Field

from ultracat import Answer, Item, Metric


class ExactMatch(Metric):
    """1 if the answer equals any accepted one, apart from surrounding space."""

    ignore_case: bool = Field(False, description="Compare without regard to case.")

    def score(self, answer: Answer, item: Item) -> float:
        fold = str.casefold if self.ignore_case else str
        return float(any(fold(key.strip()) == fold(answer.text or "") for key in item.target.answers))

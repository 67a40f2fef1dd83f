import re

from ultracat import Backend, GenerationRequest, ModelInfo, Reply, until_stop
from ultracat_example.numerals import LETTERS, PAIRS


class Tally(Backend):
    """Adds up the prompt's last Roman numeral. Only tally:expert knows that IX is not XI."""

    async def open(self) -> ModelInfo:
        return ModelInfo(chat=True, likelihood=False)

    async def generate(self, request: GenerationRequest) -> Reply:
        prompt = request.prompt if isinstance(request.prompt, str) else request.prompt[-1].text
        numerals = re.findall(r"\b[MDCLXVI]+\b", prompt)
        worth = PAIRS | LETTERS if self.name == "expert" else LETTERS
        signs = re.findall("|".join(worth), numerals[-1]) if numerals else []
        text = f"It is {sum(worth[sign] for sign in signs)}." if signs else "That holds no numeral."
        return Reply(until_stop(text, request)[0])

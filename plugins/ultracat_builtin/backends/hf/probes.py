"""Tries a model as it loads, to find whether it is causal and up to what length the packed path is exact."""

import inspect
import math
from typing import Any

import numpy as np
import torch

from ultracat import Ints, UserError
from ultracat_builtin.backends.hf import likelihood, plain
from ultracat_builtin.backends.hf.attention import Scoring
from ultracat_builtin.backends.hf.budget import is_out_of_memory
from ultracat_builtin.backends.hf.packing import ForwardPass, PackedModel, chosen_keys
from ultracat_builtin.backends.hf.prefill import Prefiller
from ultracat_builtin.backends.hf.recurrence import Mixer
from ultracat_builtin.backends.local.tokenized import TokenizedLikelihood

_TOKENS, _SHARED = 8, 3


def check_causal(model: Any, name: str) -> None:
    """Refuse a model that reads ahead, as an encoder does: it would see each token that it is asked to predict."""
    rows = _forked_sequences(model)
    try:
        one, other = plain.logits(model, rows)
    except Exception:
        # Some vision models run only with an image. Any other fault shows at the first request.
        return
    starts = [other[:_SHARED]]
    # Rows of another length round differently, which in half precision would hide the answer.
    if model.dtype == torch.float32:
        starts.append(plain.logits(model, [rows[0][:_SHARED]])[0])
    if any(_differ(one[:_SHARED], start, model) for start in starts):
        raise UserError(f"{name} is no causal language model: what it predicts depends on the tokens that follow")


def packable_length(prefiller: Prefiller) -> float:
    """Return the longest sequence that the packed path can take, or 0 if it does not suit the model.

    The test compares a small prefix tree with the model's own forward pass. It also fills `prefiller.stores` and the
    mixers' initial states, from which the decoder takes its shapes.
    """
    packed, model = prefiller.packed, prefiller.packed.model
    work = TokenizedLikelihood(_forked_sequences(model), [_SHARED] * 2)
    try:
        if not (packed.has_attention_interface() or packed.mixers):
            return 0
        with packed.switched():
            forwards, backwards = (_LonePass(packed, work.sequences[0], step) for step in (1, -1))
            [scored] = [scored for done in likelihood.score(prefiller, [work]) for _, scored in done]
        goes_on = all(_goes_on_from_its_state(mixer, hidden, model) for mixer, hidden in forwards.mixed.items())
    except Exception as error:
        if is_out_of_memory(error):
            raise
        return 0
    # Tokens must meet in attention and mixers alone, and take their positions from `position_ids` alone. Then the
    # order of a pass changes nothing. Both orders round alike, so the check is reliable in half precision too.
    pairs = zip(forwards.seen, backwards.seen, strict=True)
    if not (goes_on and (forwards.layers or forwards.mixed)) or any(_differ(a, b.flip(0), model) for a, b in pairs):
        return 0
    if len(forwards.mixed) != len(packed.mixers) or forwards.repeats_a_mixer:
        return 0
    [expected] = [scored for done in plain.score(model, [work], 2 * _TOKENS, math.inf) for _, scored in done]
    if not np.allclose(scored.logprobs, expected.logprobs, rtol=0, atol=1e-2 if model.dtype == torch.float32 else 0.5):
        return 0
    config = model.config.get_text_config()
    if forwards.windowed or set(getattr(config, "layer_types", None) or ()) == {"full_attention"}:
        return math.inf
    # The model's cache applies a sliding window even if no mask shows it.
    return getattr(config, "sliding_window", None) or math.inf


def _goes_on_from_its_state(mixer: Mixer, hidden: torch.Tensor, model: Any) -> bool:
    """Tell whether a mixer gives the same for a sequence in pieces as for the whole."""
    state = [part.clone() for part in mixer.initial]
    pieces = [mixer.run(piece, state)[0] for piece in torch.split(hidden[None], [2, 1, _TOKENS - 3], dim=1)]
    if _differ(mixer.whole(hidden[None])[0], torch.cat(pieces), model):
        return False
    # Some kernels read a state only for a single token, and rounding could hide that. A NaN cannot be hidden.
    for spoilt in range(len(state)):
        given = [torch.full_like(part, math.nan) if at == spoilt else part.clone() for at, part in enumerate(state)]
        if not mixer.run(hidden[None, :2], given).isnan().any():
            return False
    return True


def generates_in_batches(model: Any, padded: bool) -> bool:
    """Tell whether `generate` gives a row in a batch, with or without padding before it, the logits it gets alone."""
    config = model.config.get_text_config()
    positions = any("pos" in name and isinstance(one, torch.nn.Embedding) for name, one in model.named_modules())
    by_place = positions and "position_ids" not in inspect.signature(model.forward).parameters
    # Padding shifts what these models choose, compress or scale, at lengths that a short trial does not reach.
    kinds = " ".join(getattr(config, "layer_types", None) or ())
    is_sparse = chosen_keys(config) or any(word in kinds for word in ("sparse", "compress", "indexed"))
    if padded and (by_place or is_sparse or getattr(config, "attn_temperature_tuning", None)):
        return False
    one, other = _forked_sequences(model)
    short = one[-_SHARED:] if padded else one

    def steps(rows: list[Ints]) -> torch.Tensor:
        seen = []

        def choose(scores: torch.Tensor) -> list[int]:
            seen.append(scores[-1].clone())
            return [int(row[len(seen) - 1]) for row in rows]

        plain.extend(model, rows, _SHARED, choose, {})
        return torch.stack(seen)

    try:
        return not _differ(steps([short]), steps([other[::-1], short]), model)
    except Exception:
        return False


def stable_length(config: Any) -> float:
    """Return the length past which the model changes its masks or positions, which a short probe cannot show."""
    rope = getattr(config, "rope_parameters", None) or {}
    ropes = [one for one in (rope, *rope.values()) if isinstance(one, dict)]
    limits = [getattr(config, "attention_chunk_size", None), chosen_keys(config)]
    for one in ropes:
        if one.get("rope_type") == "longrope" or "long_mscale" in one:
            limits.append(one.get("original_max_position_embeddings"))
    if getattr(config, "attn_temperature_tuning", None):
        # Llama 4 scales queries by their place in the pass, not by their position.
        limits.append(config.floor_scale - 1)
    return float(min(filter(None, limits), default=math.inf))


class _LonePass(ForwardPass):
    """A pass in which no token sees another. A `step` of -1 feeds the tokens in reverse order."""

    def __init__(self, packed: PackedModel, tokens: Ints, step: int) -> None:
        super().__init__()
        # These are what each layer is given, and then the logits, all with a row for each token.
        self.seen: list[torch.Tensor] = []
        self.mixed: dict[Mixer, torch.Tensor] = {}
        self.repeats_a_mixer = False
        self.windowed = False
        places = np.arange(len(tokens))
        order = places[::step].copy()
        self.seen.append(packed.forward(tokens[order], order, places, self))

    def attend(self, layer: int, query: torch.Tensor, pair: list[torch.Tensor], scoring: Scoring) -> torch.Tensor:
        self.seen.extend(part.movedim(-2, 0).flatten(1) for part in (query, *pair))
        self.windowed |= bool(scoring.window)
        return pair[1][:, None].expand(-1, query.shape[1], -1, -1)

    def mix(self, mixer: Mixer, hidden: torch.Tensor) -> torch.Tensor:
        self.repeats_a_mixer |= mixer in self.mixed
        self.seen.append(hidden)
        self.mixed[mixer] = hidden
        return hidden.clone()


def _differ(one: torch.Tensor, other: torch.Tensor, model: Any) -> bool:
    """Tell whether two tensors, with a row for each token, differ by more than rounding.

    The median allows for a token that rounding sent to another expert.
    """
    one, other = (part.float().nan_to_num(neginf=0) for part in (one, other))
    gaps = (one - other).std(-1) / one.std(-1)
    return bool(gaps.median() > (1e-3 if model.dtype == torch.float32 else 0.03))


def _forked_sequences(model: Any) -> list[Ints]:
    """Return two random sequences that share their first tokens."""
    tokens = np.random.default_rng(0).integers(8, model.get_input_embeddings().weight.shape[0] // 2, (2, _TOKENS))
    tokens[1, :_SHARED] = tokens[0, :_SHARED]
    return list(tokens)

"""The arithmetic of attention, with sliding windows, soft caps and sinks."""

from dataclasses import dataclass

import torch

# Scores that are written out, as soft caps and sinks need, are computed this many at a time.
_MOST_SCORES_CPU, _MOST_SCORES_GPU = 2**21, 2**27


@dataclass(frozen=True)
class Scoring:
    """How a layer turns the products of queries and keys into weights."""

    scale: float
    window: int | None = None
    softcap: float | None = None
    # A sink is one more score for each query head. It takes its share of the weight and has no value.
    sinks: torch.Tensor | None = None

    def scaled(self, query: torch.Tensor) -> torch.Tensor:
        return query * (self.scale / (self.softcap or 1))

    def weights(self, products: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """`products` come from a `scaled` query, and are overwritten. They are [..., key head, head, token, key]."""
        scores = products.tanh_().mul_(self.softcap) if self.softcap else products
        weights = scores.add_(mask).softmax(-1, dtype=torch.float32)
        if self.sinks is not None:
            # The largest score and its weight give the softmax's denominator, without another exponential of each.
            log_total = scores.amax(-1, keepdim=True) - weights.amax(-1, keepdim=True).log()
            weights *= (log_total - self.sinks.view(*scores.shape[-4:-2], 1, 1)).sigmoid()
        return weights.to(products.dtype)

    def attend(self, query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """`query` and the result are [key head, head, token, size]. `mask` is [head, token, key].

        Query heads that share a key head go in as extra queries, so the keys are not copied for each head.
        """
        heads = query.shape[1]
        if not self.softcap and self.sinks is None:
            output = torch.nn.functional.scaled_dot_product_attention(
                query.flatten(1, 2)[None], keys[None], values[None], mask.flatten(0, 1), scale=self.scale
            )
            return torch.unflatten(output[0], 1, (heads, -1))
        most = _MOST_SCORES_CPU if query.is_cpu else _MOST_SCORES_GPU
        tokens = max(16, most // (len(query) * heads * keys.shape[1]))
        outputs = []
        for part, part_mask in zip(
            torch.split(self.scaled(query), tokens, 2), torch.split(mask, tokens, 1), strict=True
        ):
            products = torch.unflatten(part.flatten(1, 2) @ keys.mT, 1, (heads, -1))
            outputs.append(torch.unflatten(self.weights(products, part_mask).flatten(1, 2) @ values, 1, (heads, -1)))
        return torch.cat(outputs, dim=2)


def bias(visible: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """Turn a boolean mask into one that is added to the attention scores."""
    return like.new_zeros(visible.shape).masked_fill_(~visible.to(like.device), -torch.inf)

from ultracat import ItemTest, Pool
from ultracat_builtin.selectors.banked import BankSelector, Sampled, Targeted
from ultracat_builtin.selectors.stratified import Stratified


class Auto(BankSelector):
    """The default: `targeted` with a good bank of this protocol, `sampled` with another, else `stratified`."""

    def start(self, pool: Pool, seed: int) -> ItemTest:
        if pool.bank is None:
            return Stratified().start(pool, seed)
        trusted = pool.same_protocol and not pool.bank.about.weakness
        return (Targeted() if trusted else Sampled()).start(pool, seed)

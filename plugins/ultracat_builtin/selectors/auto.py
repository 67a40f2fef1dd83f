from ultracat import ItemTest, Pool
from ultracat_builtin.selectors.banked import BankSelector, Sampled, Targeted
from ultracat_builtin.selectors.stratified import Stratified


class Auto(BankSelector):
    """The default: `targeted` under the bank's protocol, `sampled` under another, `stratified` with no bank."""

    def start(self, pool: Pool, seed: int) -> ItemTest:
        selector = Stratified() if pool.bank is None else Targeted() if pool.same_protocol else Sampled()
        return selector.start(pool, seed)

"""The goal rows of a search that have won the contest so far, and which of them are answers."""

import numpy as np

from apercu.arrays import Array
from apercu.engine.context import Context
from apercu.engine.graph import Verdict
from apercu.engine.sources import Catalog
from apercu.engine.store import Rows


class Standings:
    """`rows` and `log_odds` are best first. The last few may fall short, unless a crowd turns up."""

    def __init__(self, catalog: Catalog, context: Context, empty: Rows) -> None:
        self.catalog, self.context = catalog, context
        self.rows, self.log_odds, self.answered = empty, np.empty(0), 0

    @property
    def answers(self) -> Rows:
        return self.rows.take(slice(self.answered))

    def enter(self, rows: Rows, log_odds: Array, verdict: Verdict, several: bool) -> bool:
        """Whether any row was new and likely enough to compete. `several` answers are wanted, or one."""
        crowd = self.catalog.crowd
        earning = several and crowd.earns(self.context, rows)
        least = verdict.accept - earning * min(crowd.gain, max(verdict.accept, 0))
        fresh = (log_odds >= least) & ~(rows.ids[:, None] == self.rows.ids).any(1)
        if not fresh.any():
            return False
        ids = np.concatenate((self.rows.ids, rows.ids[fresh]))
        odds = np.concatenate((self.log_odds, log_odds[fresh]))
        order = np.argsort(-odds, kind="stable")
        if self.catalog.contest and len(order) > 1:
            order = order[self.catalog.contest(self.context, Rows(rows.table, ids[order]), odds[order])]
        self.rows, self.log_odds = Rows(rows.table, ids[order]), odds[order]
        if np.count_nonzero(self.log_odds >= crowd.likely) >= crowd.size:
            level = min(verdict.further, self.log_odds[0])
            kept = (self.log_odds >= level) | crowd.earns(self.context, self.rows)
            self.rows, self.log_odds = self.rows.take(kept), self.log_odds[kept]
            self.answered = len(self.rows)
        else:
            first = int((self.log_odds >= verdict.accept).any())
            self.answered = max(first, int((self.log_odds >= verdict.further).sum()))
        return True

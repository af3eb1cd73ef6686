"""What sources are given: the inputs of one search, and set-ups that are paid for once."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from time import thread_time
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from apercu.engine.store import Rows

Value = TypeVar("Value")


class Context:
    """Named inputs, read as attributes, and the `offers` that sources' `needs` are checked against.

    A context made by `narrowed` adds inputs (an object) to its parent's (a frame), and shares the
    parent's set-ups with its siblings. `claimed` holds the answers that a search is already sure of,
    so that generators can look elsewhere.
    """

    def __init__(self, offers: Iterable[str] = (), **inputs: Any) -> None:
        self.__dict__.update(inputs)
        self.inputs, self.offers = inputs, frozenset(offers)
        self._root: Context | None = None  # a cycle here would keep each frame's set-ups in memory
        self.claimed: Rows | None = None
        self.memo: dict[Hashable, tuple[Any, dict[str, float]]] = {}
        self.setups_used: dict[str, float] = {}  # each one's own seconds, whoever paid them
        self.setup_seconds = 0.0  # paid through this context

    def narrowed(self, offers: Iterable[str] = (), **inputs: Any) -> "Context":
        child = Context(self.offers.union(offers), **self.inputs | inputs)
        child._root = self.root
        return child

    def remembered(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """For what concerns one hypothesis. Unlike a set-up, it is in the cost of the source that asks."""
        if key not in self.memo:
            self.memo[key] = make(), {}
        return self.memo[key][0]

    @property
    def root(self) -> "Context":
        return self._root or self

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


@dataclass(frozen=True, eq=False)
class Setup(Generic[Value]):
    """Work that several sources need, such as normals. Call it with a context and any hashable settings."""

    function: Callable[..., Value]
    shared: bool

    def __call__(self, context: Context, *settings: Hashable) -> Value:
        memo, key = (context.root if self.shared else context).memo, (self, settings)
        if key not in memo:
            outer, context.setups_used = context.setups_used, {}
            paid, start = context.setup_seconds, thread_time()
            try:
                value = self.function(context, *settings)
            finally:
                used, context.setups_used = context.setups_used, outer
            own = thread_time() - start - (context.setup_seconds - paid)
            context.setup_seconds += own
            name = self.function.__name__.replace("_", " ")
            memo[key] = value, used | {" ".join([name, *map(str, settings)]): own}
        value, used = memo[key]
        context.setups_used.update(used)
        return value


def setup(function: Callable[..., Value]) -> Setup[Value]:
    """Memoises `function(context, *settings)` for one search."""
    return Setup(function, shared=False)


def shared_setup(function: Callable[..., Value]) -> Setup[Value]:
    """Memoises for every context narrowed from the same root, so it may read only the root's inputs."""
    return Setup(function, shared=True)

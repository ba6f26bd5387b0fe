"""The items that are worth choosing when several criteria pull different ways."""

from collections.abc import Callable, Collection

type IsBetter[Item] = Callable[[Item, Item], bool]  # whether the first beats the second


def pareto_front[Item](items: Collection[Item], *criteria: IsBetter[Item]) -> list[Item]:
    """The items that no other dominates, in the order given.

    One item dominates another if it is better by some criterion and worse by none. With a single
    criterion, the front is the best item and those that tie with it.
    """

    def wins_somewhere(item: Item, other: Item) -> bool:
        return any(is_better(item, other) for is_better in criteria)

    def dominates(item: Item, other: Item) -> bool:
        return wins_somewhere(item, other) and not wins_somewhere(other, item)

    return [item for item in items if not any(dominates(other, item) for other in items)]

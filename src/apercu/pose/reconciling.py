"""The answers of several searches, made to agree: one place holds one object."""

from collections.abc import Iterator, Sequence

import numpy as np

from apercu.engine.runner import Search
from apercu.pose.answers import DIFFERENT, WORTH_TELLING, apart
from apercu.pose.found import Found
from apercu.pose.sense import Claim


def claims_of(search: Search) -> list[Claim]:
    poses = search.answers["pose"] if search.answers else ()
    return [Claim(search.context, pose, odds) for pose, odds in zip(poses, search.log_odds, strict=True)]


def winners(searches: Sequence[Search]) -> Iterator[tuple[Search, int, dict[str, float]]]:
    """Each answer that stands in one view, by its place; and the log-odds of objects that it just beat."""
    entrants = [
        (claim, search, place) for search in searches for place, claim in enumerate(claims_of(search))
    ]
    entrants.sort(key=lambda entrant: -entrant[0].log_odds)
    claims = [claim for claim, *_ in entrants]
    kept = searches[0].context.sense.contest(claims) if len(searches) > 1 else range(len(claims))
    losers = [claim for number, claim in enumerate(claims) if number not in kept]
    for claim, search, place in (entrants[number] for number in kept):
        beaten = sorted(
            (min(search.context.sense.in_place_of(loser, claim), claim.log_odds), loser.context.model.name)
            for loser in losers
            if loser.context is not claim.context
        )
        yield search, place, {name: odds for odds, name in beaten if odds > claim.log_odds - WORTH_TELLING}


def once_each(findings: Sequence[Found], wanted: int | None) -> list[Found]:
    """Views of one cloud overlap, so the surest answer in each place stands, up to `wanted` of an object."""
    kept: list[Found] = []
    for found in findings:
        pose, model = found.camera_from_centred, found.model
        thickness = np.ptp(model.mesh.extremes, axis=0).min()
        crowded = any(
            np.linalg.norm(other.camera_from_centred[:3, 3] - pose[:3, 3]) < 0.4 * thickness
            or (other.model is model and apart(model, other.camera_from_centred, pose) < DIFFERENT)
            for other in kept
        )
        if not crowded and sum(other.model is model for other in kept) != wanted:
            kept.append(found)
    return kept

"""Keeping ids and instants out of the table: a category that never comes again teaches nothing."""

import numpy as np

from logitd.features.admission import RETURN_GAP
from logitd.features.survey import Survey, presence
from logitd.features.terms import FIRST_TERM, Draft

FEWEST_NEW = 16 * RETURN_GAP  # new categories, and examples, before a term is closed
CLOSED_BELOW, OPEN_ABOVE = 0.02, 0.04  # categories that come again, for each new one
FEWEST_RETURNS = 8
ID_SHARE = 0.5  # of an id's categories, so many are new


def close_ids(survey: Survey, draft: Draft, now: int) -> None:
    """Close a term whose categories do not come again, and open it once they do."""
    terms = draft.terms
    tallies = survey["tallies"][: len(terms)]
    new, returns, elapsed = tallies["new"], tallies["returns"], now - tallies["since"]
    is_due = (np.minimum(new, elapsed) >= FEWEST_NEW) & (np.arange(len(terms)) >= FIRST_TERM)
    is_mostly_new = (new >= ID_SHARE * elapsed * presence(tallies)) | terms["is_time"]
    closes = is_due & is_mostly_new & (returns < CLOSED_BELOW * new)
    opens = terms["closed"] & (returns >= np.maximum(FEWEST_RETURNS, OPEN_ABOVE * new))
    terms["closed"] = (terms["closed"] | closes) & ~opens
    judged = is_due | opens
    tallies["new"][judged] = tallies["returns"][judged] = 0
    tallies["since"][judged] = now

"""Judge-assisted ratings: human ratings estimated from few human votes and many verdicts."""

from leitai.rating.assist.estimator import AssistedFit, SourceFit, combine_source_fits

__all__ = ["AssistedFit", "SourceFit", "combine_source_fits"]

"""`[review]`: what people are asked to look at, and where."""

from pydantic import Field

from rsar_builder.config.section import Section, Split

SERVER_URL = r"^https?://[^\s@?#/]+(/[^\s?#]*)?$"  # with no room for a password or a token


class Review(Section):
    url: str | None = Field(None, pattern=SERVER_URL)
    """A team's Label Studio, whose token is in LABEL_STUDIO_API_KEY. Unset: that of `rsar review start`."""
    budget: int = Field(2000, ge=1)
    """How many of the most urgent objects a push keeps waiting on the server."""
    likely_mistake: float = Field(0.78, ge=0, le=1)
    """A box with an expected IoU below this gets a task of its own; the others come on sheets."""
    doubtful_share: float = Field(0.2, ge=0, le=1)
    """The least certain boxes, this share of all, come before the likely good ones of any split."""
    splits_first: list[Split] = ["test", "val"]
    """Among likely mistakes, doubtful boxes and likely good ones, these splits come before the others."""
    agreement: float = Field(0.7, ge=0, le=1)
    """Two annotators whose boxes have an IoU below this disagree."""
    target: float = Field(0.85, gt=0, le=1)
    """The mean IoU that the labels left unreviewed should have."""

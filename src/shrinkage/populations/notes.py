"""Sentences that several summaries share."""

from shrinkage.core.errors import counted

NEARLY_CLASSICAL = "a nearly classical shape"
NO_SPREAD = (
    "The units differ no more than chance would make them, so each gets the prior's mean. "
    "The intervals allow for differences too small to detect."
)


def given_prior(units: int, reason: str) -> list[str]:
    """The note that counts the units with no data of their own, if there are any."""
    return [f"Gave the prior to {counted(int(units), 'unit')} with {reason}."] if units else []


def shape_found(family: str, description: str | None, allowing: str = "estimates") -> str:
    """What `prior="auto"` made of the population, whose classical `family` is normal, Beta or Gamma."""
    if description is None:
        return f"The data fit a {family} population"
    if description == NEARLY_CLASSICAL:
        return f"The data roughly fit a {family} population; the {allowing} allow for other shapes"
    return f"The population has {description}; the {allowing} allow for that"

"""An amount of model use."""

from hyperagents.api.base import ApiModel


class Spend(ApiModel):
    usd: float = 0
    """US dollars."""
    tokens: int = 0
    """Input and output tokens together."""

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(usd=round(self.usd + other.usd, 12), tokens=self.tokens + other.tokens)

    def __sub__(self, other: "Spend") -> "Spend":
        return Spend(usd=round(self.usd - other.usd, 12), tokens=self.tokens - other.tokens)

    def at_least(self, other: "Spend") -> "Spend":
        return Spend(usd=max(self.usd, other.usd), tokens=max(self.tokens, other.tokens))

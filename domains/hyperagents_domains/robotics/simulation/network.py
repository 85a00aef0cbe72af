"""The shape of the policy and of its critic."""

# mypy: disable-error-code="import-not-found, misc"
import torch

from .settings import ACTIONS, layer_sizes


class Network(torch.nn.Module):
    def __init__(self, hidden_layers: list[int], outputs: int = ACTIONS) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Linear(*size) for size in layer_sizes(hidden_layers, outputs))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            values = torch.nn.functional.elu(layer(values))
        return last(values)

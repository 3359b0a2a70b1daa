"""The running average of the weights, which is what gets validated and saved."""

from ultralytics.utils.torch_utils import ModelEMA

from rstyolo.models.model import RSTModel

_AVERAGED_SHARE = 0.03


class EMA(ModelEMA):
    """Averages over the latest few per cent of the steps, so that it suits a run of any length."""

    def __init__(self, model: RSTModel) -> None:
        super().__init__(model)
        self.decay = lambda steps: 1 - 1 / (1 + _AVERAGED_SHARE * steps)

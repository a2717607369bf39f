"""`rhythmseg.build`: a LightningModule and a LightningDataModule for any Trainer."""

from rhythmseg.config import Config
from rhythmseg.detector.history import History
from rhythmseg.own_code import ClassOrName, OwnCode
from rhythmseg.runs.grid import ConfigOrName, load_one
from rhythmseg.tasks import task_class
from rhythmseg.training import start_from
from rhythmseg.training.data import CorpusDataModule, data_module_class
from rhythmseg.training.module import Learner


def build(
    config: ConfigOrName, *settings: str, network: ClassOrName = None, task: ClassOrName = None
) -> tuple[Learner, CorpusDataModule]:
    """Load the corpus, and make an untrained module that is shaped for it.

    Args:
        config: A YAML file, or the name of a packaged config such as "sections".
        settings: As on the command line, such as "data.root=my-corpus". Your Trainer replaces the `trainer.*` keys.
        network, task: Your own classes, in place of the config's.
    """
    data = build_data(*load_one(config, settings, network, task))
    return build_module(data), data


def build_data(config: Config, own_code: OwnCode) -> CorpusDataModule:
    chosen = data_module_class(task_class(config, own_code))
    return chosen(config, network=own_code.network, task=own_code.task)


def build_module(data: CorpusDataModule) -> Learner:
    model = data.new_model()
    history = History.of(data.corpus.choice, data.corpus.recordings)
    if data.earlier_model:
        start_from.copy_weights(data.earlier_model, model)
        history.recordings += start_from.inherited_recordings(data.earlier_model, data.corpus)
    module = Learner(model, history=history)
    module.training_recordings = data.corpus.part("train")
    module.validation_recordings = data.corpus.part("val")
    return module

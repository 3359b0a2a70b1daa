"""ncnn models on the CPU."""

from pathlib import Path

import ncnn
import numpy as np

from rstyolo.backends.base import RuntimeSettings
from rstyolo.backends.exported import ExportedBackend, require_exported_half
from rstyolo.backends.stored_metadata import file_in_folder, folder_properties
from rstyolo.structures.export_metadata import PLAIN_OUTPUTS, ExportMetadata
from rstyolo.utils.errors import UserError
from rstyolo.utils.threads import CORES

_NARROW_OPTIONS = ("use_fp16_packed", "use_fp16_storage", "use_fp16_arithmetic", "use_bf16_storage")


class NcnnSession:
    """A network that takes one image at a time."""

    def __init__(self, param: Path, threads: int) -> None:
        self._net = ncnn.Net()
        self._net.opt.num_threads = threads
        self._net.opt.use_vulkan_compute = False
        for option in _NARROW_OPTIONS:  # on ARM they are on, and would round the geometry too
            setattr(self._net.opt, option, False)
        if self._net.load_param(str(param)) or self._net.load_model(str(param.with_suffix(".bin"))):
            raise UserError(f"ncnn cannot load {param}: it is damaged, or has a layer that ncnn lacks")

    def __call__(self, *inputs: np.ndarray) -> dict[str, np.ndarray]:
        outputs = {}
        with self._net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(inputs[0][0]).clone())  # its own memory, which ncnn aligns
            for index, name in enumerate(PLAIN_OUTPUTS):
                failed, values = extractor.extract(f"out{index}")
                if failed:
                    raise UserError(f"ncnn could not run this model (code {failed})")
                outputs[name] = np.array(values)[None]
        return outputs


def load(path: Path, settings: RuntimeSettings) -> ExportedBackend:
    """Open a _ncnn_model folder, or the .param file in it."""
    param = file_in_folder(path, ".param")
    exported = ExportMetadata.from_properties(folder_properties(param.parent), path)
    require_exported_half(exported, settings)
    one_stream = RuntimeSettings(settings.device)  # its Python binding holds the interpreter's lock
    return ExportedBackend(NcnnSession(param, CORES), exported, one_stream)

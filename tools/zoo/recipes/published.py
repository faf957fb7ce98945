"""Files that others have published, unmodified."""

import shutil
from pathlib import Path

from huggingface_hub import hf_hub_download


def download(folder: Path, repository: str, file: str) -> None:
    shutil.copyfile(hf_hub_download(repository, file), folder / "model.onnx")

"""Paddle's dataset of slot lines."""

from collections.abc import Iterator, Sequence

from lode._tensor import Tensor
from lode._variable import Variable
from lode.io import FileDataset


class QueueDataset:
    """Reads its files in order, as slot lines with one slot for each of `use_var`.

    `pipe_command` is run by bash with each file as its standard input, and prints those lines.
    One thread reads, whatever `thread_num` is. As in Paddle, each rank of a job reads all of its
    own files, which must give every rank the same number of batches.
    """

    def __init__(self) -> None:
        self.filelist: list[str] = []
        self.init()

    def init(
        self,
        batch_size: int = 1,
        thread_num: int = 1,
        use_var: Sequence[Variable] = (),
        pipe_command: str = "cat",
        input_type: int = 0,
        fs_name: str = "",
        fs_ugi: str = "",
        download_cmd: str = "cat",
    ) -> None:
        if input_type or fs_name or download_cmd != "cat":
            raise NotImplementedError(
                "a QueueDataset reads local files; leave out input_type, fs_name and download_cmd"
            )
        self._batch_size, self._variables = batch_size, list(use_var)
        self._command = None if pipe_command == "cat" else pipe_command

    def set_filelist(self, filelist: Sequence[str]) -> None:
        self.filelist = list(filelist)

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        if not self._variables or not self.filelist:
            raise ValueError("the dataset needs init(use_var=...) and set_filelist first")
        files = FileDataset(
            self.filelist,
            self._variables,
            self._batch_size,
            format="slots",
            pipe_command=self._command,
            split_batches=False,
        )
        return iter(files)

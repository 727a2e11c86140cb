from robust_ext._core.generator import Generator
from robust_ext._core.parameters import Parameters
from robust_ext._core.rows import Rows
from robust_ext._core.workers import Workers

class Target:
    rows: Rows
    parameters: Parameters
    generator: Generator
    contaminant: Generator | None
    workers: Workers
    size: int
    def __init__(
        self, parameters: Parameters, generator: Generator, contaminant: Generator | None, workers: Workers
    ) -> None: ...

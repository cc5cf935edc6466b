"""Progress reports during training."""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from gnnkg.logs import logger
from gnnkg.training.trainer import Trainer


@contextlib.contextmanager
def show_progress(trainer: Trainer, enabled: bool) -> Iterator[tuple[Callable[[], None], Callable[[], None]]]:
    """Yield the callbacks for each step and each epoch. A terminal gets a bar; otherwise each validation is logged."""
    console = Console(stderr=True, quiet=not enabled, markup=False, highlight=False, soft_wrap=True)
    has_bar = enabled and console.is_terminal
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, disable=not has_bar, refresh_per_second=4) as progress:
        num_steps = trainer.steps_per_epoch
        bar = progress.add_task("starting", total=trainer.epochs * num_steps, completed=len(trainer.log) * num_steps)

        def report_epoch() -> None:
            if not enabled:
                return
            record = trainer.log[-1]
            scores = [entry["valid"] for entry in trainer.log if entry["valid"] is not None]
            text = f"epoch {record['epoch']}/{trainer.epochs}  loss {record['loss']:.4g}"
            if scores:
                text += f"  valid {trainer.task.context.metric} {scores[-1]:.4f}"
            progress.update(bar, description=text)
            if not has_bar and record["valid"] is not None:
                logger.info(text)

        yield lambda: progress.advance(bar), report_epoch

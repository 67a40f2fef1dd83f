"""Trackers for TensorBoard, Weights & Biases and MLflow. They send numbers and the model's name, and nothing else."""

import importlib
import os
import sys
import time
import uuid
from pathlib import Path
from typing import Any

from pydantic import Field

from ultracat import RunInfo, Tracker, missing_extra

_STEP = "ultracat/step"


def _library(name: str, **environment: str) -> Any:
    """The environment applies only where the user's own program has not set the library up."""
    if name not in sys.modules:
        for variable, value in environment.items():
            os.environ.setdefault(variable, value)
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        extra = name.partition(".")[0]
        raise missing_extra(f"the tracker {extra}", error, extra) from None


def _under_model(run: RunInfo, scores: dict[str, float]) -> dict[str, float]:
    """A run of the user's may receive the scores of several models."""
    return {f"{Tracker.plain(run.family)}/{key}": value for key, value in scores.items()}


class TensorBoard(Tracker):
    """Writes event files, in one folder for all steps of a model. A run without a step gets its own.

    To join your own program's curves, give its log folder as in tensorboard:DIR. A missing step is logged as 0.
    """

    name: str = Field("tensorboard", description="The log folder, as in tensorboard:DIR.")
    _summary: Any = None

    def open(self) -> None:
        self._summary = _library("tensorboard.summary")

    def log(self, run: RunInfo, scores: dict[str, float]) -> None:
        folder = Path(self.name).expanduser() / self.plain(run.family)
        if run.step is None:
            # A folder is one curve, and these runs would all be drawn at its step 0. Their names can repeat.
            label = Path(run.folder).name or time.strftime("%Y%m%d-%H%M%S")
            folder /= f"{self.plain(label)}-{uuid.uuid4().hex[:6]}"
        writer = self._summary.Writer(str(folder))
        try:
            for key, value in scores.items():
                writer.add_scalar(key, value, run.step or 0)
        finally:
            writer.close()

    def destination(self) -> str:
        return f"the folder {self.name}"


class WeightsAndBiases(Tracker):
    """Logs to the open run of Weights & Biases, or else to a new one.

    Use `wandb login` first. A new run joins the model's other steps in a group, and records no command line, terminal
    output or code. An open run's own step advances by 1. The training step is the axis `ultracat/step`.
    """

    name: str | None = Field(None, description="The project of a new run. By default WANDB_PROJECT, or ultracat.")
    _wandb: Any = None
    _project: str | None = None

    def open(self) -> None:
        self._wandb = _library("wandb", WANDB_ERROR_REPORTING="false")

    def log(self, run: RunInfo, scores: dict[str, float]) -> None:
        if self._wandb.run is not None:
            self._send(self._wandb.run, run.step, _under_model(run, scores))
            return
        # By default wandb uploads the command line, the terminal's output and the code, which may hold keys or prompts.
        settings = self._wandb.Settings(
            console="off",
            x_disable_meta=True,
            x_disable_stats=True,
            x_save_requirements=False,
            disable_git=True,
            disable_code=True,
            save_code=False,
            # After a failure it would print into the output of --json.
            silent=True,
            # Without limits, a server that is down would keep the process from ending.
            init_timeout=15,
            finish_timeout=10,
            finish_timeout_raises=True,
        )
        self._project = self.name or os.environ.get("WANDB_PROJECT", "ultracat")
        with self._wandb.init(
            project=self._project, name=run.model, group=run.family[-128:], settings=settings, reinit="create_new"
        ) as own:
            self._send(own, run.step, scores)

    def destination(self) -> str:
        return f"the project {self._project}" if self._project else "your open run"

    def _send(self, target: Any, step: int | None, scores: dict[str, float]) -> None:
        # wandb drops a row whose own step is behind the run's, so the training step is an axis of ours.
        if step is not None:
            for key in scores:
                target.define_metric(key, step_metric=_STEP)
            scores = {**scores, _STEP: step}
        target.log(scores)


class MLflow(Tracker):
    """Logs to the open run of MLflow or to MLFLOW_RUN_ID, or else to a new run at MLFLOW_TRACKING_URI.

    The extra installs mlflow-skinny, but the default SQLite store needs the full mlflow. A missing step is logged as 0.
    """

    name: str | None = Field(None, description="The experiment of a new run, as in mlflow:EXPERIMENT.")
    _mlflow: Any = None
    _open_run: str | None = None

    def open(self) -> None:
        # MLflow would print a run's address into the output of --json.
        self._mlflow = _library(
            "mlflow", MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT="true"
        )
        # `active_run` sees only this thread, and a notebook's run is on another. No public function sees that one.
        active = self._mlflow.active_run() or self._mlflow.tracking.fluent._get_latest_active_run()
        self._open_run = active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID")

    def log(self, run: RunInfo, scores: dict[str, float]) -> None:
        mlflow = self._mlflow
        if self._open_run:
            mlflow.log_metrics(_under_model(run, scores), run.step, synchronous=True, run_id=self._open_run)
            return
        experiment = None
        if self.name:
            found = mlflow.get_experiment_by_name(self.name)
            experiment = found.experiment_id if found else mlflow.create_experiment(self.name)
        with mlflow.start_run(experiment_id=experiment, run_name=run.model):
            mlflow.log_metrics(scores, run.step, synchronous=True)

    def destination(self) -> str:
        if self._open_run:
            return f"the run {self._open_run}"
        return f"the experiment {self.name}" if self.name else "a new run"

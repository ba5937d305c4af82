"""Options and arguments that several commands take."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

from typer import Argument, Option


def names_in(constant: str) -> Callable[[], list[str]]:
    """Shell completion from "module:NAME", which is imported only when the shell asks."""
    return lambda: list(resolve_name(f"wavehold.{constant}"))


def shipped(kind: str) -> Callable[[], list[str]]:
    """Shell completion from the files in config/KIND."""
    return lambda: list(resolve_name("wavehold.core.settings:shipped_files")(kind))


ControllerName = Annotated[
    str,
    Option(
        metavar="NAME|FILE.py:CLASS",
        help="lstm-mpc, pid, anfis, neuro-sliding, none and others, or your own.",
        autocompletion=lambda: resolve_name("wavehold.control.registry:controller_names")(),
    ),
]
Baselines = Annotated[
    str | None,
    Option(
        metavar="NAME,...|none",
        help="What to compare with. `none` alone skips that; in a list, it is no control.",
    ),
]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="A new or empty folder; by default one under runs/.")
]
SeaName = Annotated[
    str,
    Option(
        metavar="NAME|FILE",
        help="basin-irregular, basin-regular, coastal, calm, a YAML file, or a CSV of t,elevation.",
        autocompletion=shipped("seas"),
    ),
]
VehicleName = Annotated[
    str,
    Option(
        metavar="NAME|FILE",
        help="bluerov2-heavy, bluerov2-heavy-lab, bluerov2-heavy-wu, or a YAML file.",
        autocompletion=shipped("vehicles"),
    ),
]
ModelFile = Annotated[
    Path | None,
    Option(
        metavar="FILE", help="A trained model, or what a run learned; by default the shipped one."
    ),
]
ModelOut = Annotated[Path, Option(metavar="MODEL", help="The .safetensors file to write.")]
ControlFile = Annotated[
    Path | None, Option(metavar="FILE", help="Controller settings that differ from the defaults.")
]
TrainingFile = Annotated[
    Path | None, Option(metavar="FILE", help="Training settings that differ from the defaults.")
]
PlantName = Annotated[
    str,
    Option(
        metavar="NAME",
        help="What moves the vehicle: physics, surrogate or gazebo.",
        autocompletion=names_in("sim.scenario:PLANTS"),
    ),
]
Duration = Annotated[float, Option(metavar="SECONDS", help="Simulated time.")]
Logs = Annotated[list[Path], Argument(metavar="LOG...", help="Bags, .BIN, .tlog or CSV files.")]
MapName = Annotated[
    str | None,
    Option(
        "--map",
        metavar="NAME|FILE",
        help="Names the columns or topics of a log that is not ours.",
        autocompletion=shipped("maps"),
    ),
]
OneLog = Annotated[Path, Argument(metavar="LOG", help="A bag, or a .BIN, .tlog or CSV file.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Cluster = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="A Dask scheduler to run on; by default this computer's cores."),
]
SurrogateFile = Annotated[
    Path | None,
    Option(
        metavar="MODEL", help="The trained model that is the surrogate; by default a shipped one."
    ),
]

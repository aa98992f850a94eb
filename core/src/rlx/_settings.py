"""Base classes for the typed settings of components."""

from dataclasses import dataclass
from typing import Annotated, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

SHARE = r"^\d+(\.\d+)?%$"

Updates: TypeAlias = NonNegativeInt | Annotated[str, Field(pattern=SHARE)]
"""The length of a schedule: a share of the run's budget, such as `100%`, or a number of updates. See `rlx.Budget`."""


class Settings(BaseModel):
    """The only home of a component's defaults. A docstring under a field documents it."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


class EnvSettings(Settings):
    """What every env can be told."""

    num_envs: PositiveInt = 16
    """Environments stepped together, in each process."""


@dataclass(frozen=True)
class Location:
    """Marks a text setting as a path or glob: `Annotated[str, Location()]`.

    The recipe reader expands `~` and makes the value absolute, so a stored run opens from any folder. A run
    records a hash of each file there (see `Component.files_at`), and tells when one has changed.
    """

    keywords: tuple[str, ...] = ()
    """Values that are names and not paths."""
    optional: bool = False
    """Whether a trained agent can do without these files. If they are gone, its run opens with the setting null."""
    is_run: bool = False
    """Whether the name of a shipped run may stand for its folder."""

    def is_path(self, text: str) -> bool:
        return bool(text) and text not in self.keywords and "://" not in text


@dataclass(frozen=True)
class Fixed:
    """Marks a setting of an env or an agent that gives the weights their meaning: `Annotated[float, Fixed()]`.

    A resume refuses to change it. Opening a run with another value is refused for an agent, and gets a notice for an
    env. If the setting is a `Location` too, the run keeps a copy of its files, and uses that.
    """


@dataclass(frozen=True)
class Code:
    """Marks a text setting that may name code to import: `Annotated[str, Code()]`.

    A value with a colon, such as `module:function`, counts as code, and a stored run that has one opens only with
    `trust_code`. The recipe reader puts the recipe's folder and the working directory on the import path.
    """

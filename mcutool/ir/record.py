"""Base classes that make every subclass a frozen dataclass with keyword-only fields.

A subclass that forgot the decorator would silently lose its own fields.
"""

from dataclasses import dataclass
from typing import dataclass_transform


@dataclass_transform(frozen_default=True, kw_only_default=True)
class ValueRecord:
    """Compared by its fields."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(frozen=True, kw_only=True)(cls)


@dataclass_transform(frozen_default=True, kw_only_default=True, eq_default=False)
class IdentityRecord:
    """Compared by identity, as suits fields that hold arrays."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(frozen=True, kw_only=True, eq=False)(cls)

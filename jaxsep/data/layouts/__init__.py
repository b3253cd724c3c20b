"""How data sets lie on disk. A layout turns a listing of files into tracks; the rest is common to all."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from jaxsep.data.layouts import ensembles, songs
from jaxsep.data.layouts.base import MIXTURE, Listing, Split, Track, plain
from jaxsep.registry import Registry

__all__ = ["LAYOUTS", "MIXTURE", "Listing", "Split", "Track", "recognise", "register_layout"]


@dataclass(frozen=True)
class Layout:
    tracks: Callable[[Listing], Iterable[Track]]
    recognise: Callable[[Listing], bool]


LAYOUTS: Registry[Layout] = Registry("layout", {})


def register_layout(
    name: str,
    tracks: Callable[[Listing], Iterable[Track]],
    recognise: Callable[[Listing], bool] = lambda _: False,
) -> None:
    """Add a layout. It is used where `data.layout` names it or it recognises a folder; later ones go first."""
    LAYOUTS[name] = Layout(tracks, recognise)


def recognise(listing: Listing) -> str:
    return next(name for name, layout in reversed(LAYOUTS.items()) if layout.recognise(listing))


register_layout("plain", plain, lambda _: True)
register_layout("trios", ensembles.trios, ensembles.is_trios)
register_layout("bach10", ensembles.bach10, ensembles.is_bach10)
register_layout("jacappella", ensembles.jacappella, ensembles.is_jacappella)
register_layout("ensembleset", ensembles.ensembleset, ensembles.is_ensembleset)
register_layout("urmp", ensembles.urmp, ensembles.is_urmp)
register_layout("medleyvox", ensembles.medleyvox, ensembles.is_medleyvox)
register_layout("cocochorales", ensembles.cocochorales, ensembles.is_cocochorales)
register_layout("musdb18", songs.musdb18, songs.is_musdb18)
register_layout("dsd100", songs.dsd100, songs.is_dsd100)
register_layout("moisesdb", songs.moisesdb, songs.is_moisesdb)
register_layout("mir1k", songs.mir1k, songs.is_mir1k)
register_layout("tagged", songs.tagged, songs.is_tagged)

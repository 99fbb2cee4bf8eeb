"""The built-in context architectures, by the `system` name in recipes and model directories."""

from cohesa.systems.agreement import Agreement
from cohesa.systems.base import System
from cohesa.systems.cache import ContinuousCache
from cohesa.systems.cadec import CADec
from cohesa.systems.carried import Carried
from cohesa.systems.concat import CoDoNMT, Concat
from cohesa.systems.doct import DocT
from cohesa.systems.han import HANDecoder, HANEncoder, HANJoint
from cohesa.systems.mht import MHT

SYSTEMS: dict[str, type[System]] = {
    "sentence": System,
    "agreement": Agreement,
    "carried": Carried,
    "concat": Concat,
    "codonmt": CoDoNMT,
    "han-encoder": HANEncoder,
    "han-decoder": HANDecoder,
    "han-joint": HANJoint,
    "cache": ContinuousCache,
    "doct": DocT,
    "cadec": CADec,
    "mht": MHT,
}

"""The names that `expfam` offers beside the generated families."""

from expfam_runtime.bayes.empirical import fit_prior
from expfam_runtime.bayes.general import ConjugatePrior
from expfam_runtime.bayes.named import log_evidence, posterior
from expfam_runtime.bayes.predictive import Predictive, predictive
from expfam_runtime.divergences.alpha import alpha_divergence
from expfam_runtime.divergences.bregman import (
    bregman_cross_entropy,
    bregman_F,
    bregman_form,
    bregman_G,
    canonical_divergence,
)
from expfam_runtime.divergences.chernoff import chernoff, chernoff_exponent
from expfam_runtime.divergences.kl import cross_entropy, jeffreys, kl, quadratic_kl, three_point_gap
from expfam_runtime.divergences.pairwise import pairwise
from expfam_runtime.divergences.renyi import bhattacharyya, hellinger, renyi
from expfam_runtime.errors import (
    ArgumentError,
    ConvergenceError,
    ConvergenceWarning,
    DegeneracyWarning,
    ExpfamError,
    ExpfamWarning,
    InputError,
    MissingExtraError,
    NoMaximumError,
    StaleModuleError,
    UnsupportedError,
)
from expfam_runtime.family import Family
from expfam_runtime.fitting.summary import Summary
from expfam_runtime.geometry.centroids import centroid
from expfam_runtime.geometry.connections import alpha_connection, parallel_transport
from expfam_runtime.geometry.distance import fisher_rao
from expfam_runtime.geometry.geodesics import geodesic
from expfam_runtime.geometry.projection import project
from expfam_runtime.inference.compare import Ranking, compare
from expfam_runtime.inference.fit import estimate
from expfam_runtime.inference.kernel_family import KernelFamily
from expfam_runtime.inference.result import Estimate
from expfam_runtime.information.fisher import (
    covariance_of_t,
    cramer_rao_bound,
    fisher_inner,
)
from expfam_runtime.information.generating import (
    cumulant_generating_function,
    moment_generating_function,
)
from expfam_runtime.information.jeffreys import jeffreys_prior, log_jeffreys_prior
from expfam_runtime.interop.plotting.plot import plot
from expfam_runtime.interop.storage import load, save
from expfam_runtime.mixtures.between.hierarchy import Hierarchy
from expfam_runtime.mixtures.between.kl import mixture_kl
from expfam_runtime.mixtures.between.simplify import simplify_mixture
from expfam_runtime.mixtures.learning.clustering import Clustering, bregman_clustering
from expfam_runtime.mixtures.learning.fit import fit_mixture
from expfam_runtime.mixtures.learning.result import MixtureFit
from expfam_runtime.mixtures.mixture import Mixture
from expfam_runtime.mixtures.online import OnlineMixture
from expfam_runtime.mixtures.tables.mixture import TableMixture
from expfam_runtime.products.product import product

__all__ = [
    "ArgumentError",
    "Clustering",
    "ConjugatePrior",
    "ConvergenceError",
    "ConvergenceWarning",
    "DegeneracyWarning",
    "Estimate",
    "ExpfamError",
    "ExpfamWarning",
    "Family",
    "Hierarchy",
    "InputError",
    "KernelFamily",
    "MissingExtraError",
    "Mixture",
    "MixtureFit",
    "NoMaximumError",
    "OnlineMixture",
    "Predictive",
    "Ranking",
    "StaleModuleError",
    "Summary",
    "TableMixture",
    "UnsupportedError",
    "alpha_connection",
    "alpha_divergence",
    "bhattacharyya",
    "bregman_F",
    "bregman_G",
    "bregman_clustering",
    "bregman_cross_entropy",
    "bregman_form",
    "canonical_divergence",
    "centroid",
    "chernoff",
    "chernoff_exponent",
    "compare",
    "covariance_of_t",
    "cramer_rao_bound",
    "cross_entropy",
    "cumulant_generating_function",
    "estimate",
    "fisher_inner",
    "fisher_rao",
    "fit_mixture",
    "fit_prior",
    "geodesic",
    "hellinger",
    "jeffreys",
    "jeffreys_prior",
    "kl",
    "load",
    "log_evidence",
    "log_jeffreys_prior",
    "mixture_kl",
    "moment_generating_function",
    "pairwise",
    "parallel_transport",
    "plot",
    "posterior",
    "predictive",
    "product",
    "project",
    "quadratic_kl",
    "renyi",
    "save",
    "simplify_mixture",
    "three_point_gap",
]

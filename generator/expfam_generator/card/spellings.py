"""What other systems call the functions and constants of the format."""

#: The names that SciPy, R and sympy have for the same functions, which a card may use too.
SYNONYMS = {
    other: ours
    for ours, others in {
        "lgamma": "gammaln loggamma",
        "lfactorial": "logfactorial",
        "lbeta": "betaln logbeta",
        "binomial": "choose comb binom",
        "lbinomial": "lchoose",
        "digamma": "psi",
        "lmvgamma": "multigammaln",
        "expit": "sigmoid",
        "max": "maximum",
        "min": "minimum",
        "asin": "arcsin",
        "acos": "arccos",
        "atan": "arctan",
        "atan2": "arctan2",
        "asinh": "arcsinh",
        "acosh": "arccosh",
        "poch": "rf",
        "angle": "arg",
        "atanh": "arctanh",
        "besseli": "iv",
        "besselk": "kv",
        "lambertw": "LambertW",
    }.items()
    for other in others.split()
}

#: What other systems call things, in lower case, and what to write here.
OTHER_SPELLINGS = {
    other: ours
    for ours, others in {
        "log": "ln",
        "lgamma": "log_gamma lngamma",
        "lfactorial": "log_factorial",
        "lbeta": "log_beta",
        "lmvgamma": "mvlgamma",
        "abs": "fabs absolute",
        "atanh": "artanh",
        "asinh": "arsinh",
        "acosh": "arcosh",
        "expit": "logistic",
        "hyp1f1": "kummer",
        "lambertw": "productlog",
        "(a > b)": "indicator ind heaviside",
        "x**y": "pow power",
        "besseli(v, x)": "i0 i1",
        "besselk(v, x)": "k0 k1",
        "ndtr": "phi pnorm normcdf",
        "total": "sum",
        "product": "prod",
        "cumsum": "cumulative_sum accumulate",
        "exp(cumsum(log(v)))": "cumprod",
        "real": "re",
        "imag": "im",
        "conj": "conjugate",
        "inner": "dot",
        "trace": "tr",
        "inv": "inverse",
        "identity(d)": "eye",
        "where": "piecewise ifelse",
        "inf": "oo infinity infty",
        "pi": "π",
    }.items()
    for other in others.split()
}

"""Every module that release 0.1.0 generated imports this one, and is told what to do."""

from expfam_runtime.generated import refuse

__getattr__ = refuse

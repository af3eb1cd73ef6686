"""scikit-learn's estimator protocol, without the second that importing scikit-learn takes."""

from inspect import signature
from typing import Any, Self

import numpy as np

from apercu.errors import InputError


class NotFittedError(InputError, AttributeError):
    """Like scikit-learn's, it is an AttributeError too, so that `hasattr` works on learned attributes."""


class Classifier:
    """The constructor's keyword arguments are the parameters, and are stored untouched."""

    def predict(self, shapes: Any) -> Any:
        raise NotImplementedError

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in signature(type(self)).parameters}

    def set_params(self, **parameters: Any) -> Self:
        if unknown := parameters.keys() - self.get_params().keys():
            raise InputError(
                f"unknown parameter {min(unknown)!r}; use one of: {', '.join(self.get_params())}"
            )
        vars(self).update(parameters)
        return self

    def score(self, shapes: Any, classes: Any) -> float:
        """The share of the shapes that are classified rightly."""
        return float(np.mean(self.predict(shapes) == np.asarray(classes)))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def __repr__(self) -> str:
        defaults = signature(type(self)).parameters
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if value is not defaults[name].default
        )
        return f"{type(self).__name__}({', '.join(changed)})"

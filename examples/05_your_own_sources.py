"""Learn a strategy from sources of your own, for a goal with no vision in it: a spike in a noisy signal."""

import numpy as np

import apercu


@apercu.generator("spike")
def where_it_was(context):
    """Cheap, and often right."""
    return {"at": np.array([context.last_seen])}


@apercu.generator("spike", general=True)
def against_the_median(context):
    """Slow, and sure."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(context.signal, 25), 51)
    return {"at": np.argsort(np.median(windows, axis=1) - context.signal)[:3]}


@apercu.verifier("spike")
def height(context, rows):
    return context.signal[rows["at"]]


@apercu.verifier("spike")
def parity(context, rows):
    """Says nothing, so the learner leaves it out."""
    return rows["at"] % 2


def recording(seed):
    """A case whose truth is known. One in four has no spike, so that "not found" is learned too."""
    rng = np.random.default_rng(seed)
    signal, at, present = rng.normal(size=2000), rng.integers(2000), seed % 4 > 0
    signal[at] += 12 * present
    context = apercu.Context(signal=signal, last_seen=at if rng.random() < 0.7 else 0)
    return apercu.Case(f"recording {seed}", context, lambda rows: (rows["at"] == at) & present, present)


sources = [where_it_was, against_the_median, height, parity]
recognizer = apercu.Recognizer.learn("spike", sources, map(recording, range(60)))
print(recognizer.strategy.validation)
print(recognizer.explain())
recognizer.save("spikes.apercu")

signal = np.zeros(2000)
signal[1234] = 12
(answer,) = apercu.load("spikes.apercu", sources=sources).find(apercu.Context(signal=signal, last_seen=7))
print(f"a spike at {answer['at']}, with confidence {answer.confidence:.2f}")

import numpy as np
import pytest
from search.tuning import choice, number, rising, run, search_of, whole

from autoft.search.gp import Surrogate, importance, kernel, numerics
from autoft.search.gp.features import Features
from autoft.search.gp.posterior import Posterior

THREE = number("x"), number("y"), number("idle")


@pytest.mark.parametrize("strategy", ["random", "gp"])
def test_importance_gives_the_shares_of_the_variance(strategy):
    search = run(search_of(*THREE, strategy=strategy), lambda p: 3 * p["x"] - p["y"], 25)
    shares = importance(search.history)
    assert shares == pytest.approx({"x": 0.9, "y": 0.1, "idle": 0}, abs=0.05)
    assert sum(shares.values()) == pytest.approx(1)


def test_importance_learns_from_stopped_trials():
    search = run(search_of(*THREE), rising, 50)
    assert importance(search.history) == pytest.approx({"x": 0.5, "y": 0.5, "idle": 0}, abs=0.15)


def test_importance_is_silent_on_few_trials_noise_and_constants():
    rng = np.random.default_rng(0)
    for objective, trials in [(lambda p: p["x"], 4), (lambda _: rng.random(), 50), (len, 20)]:
        search = run(search_of(*THREE, strategy="random"), objective, trials)
        assert importance(search.history) is None


def test_the_model_of_a_long_search_is_small_and_holds_the_best():
    search = search_of(strategy="random", evaluator="fulltrail")
    history, kept = search.history, Surrogate(curves=False)
    for _ in range(10):
        kept.model(run(search, lambda params: params["x"], 100).history)
    fresh = Surrogate(curves=False).model(history)
    assert len(fresh.trials) < 150 and search.best in fresh.trials
    probe = np.array([[0.2, 0.7]])
    assert fresh.posterior.finals(probe) == kept.model(history).posterior.finals(probe)


def test_snapping_agrees_with_the_space():
    space = search_of(
        number("deep", when={"size": [2, 3]}),
        whole("size", 1, 4, 2, when={"kind": "b"}),
        choice("kind", "a", "b", "c"),
        whole("batch", 4, 512, 8),
        number("step", 0.1, 0.75, 0.1, step=0.1),
        number("fixed", 2, 2, 2),
    ).history.space
    points = np.random.default_rng(0).uniform(-1.2, 1.2, (300, 6))
    expected = [space.encode(space.decode(point)) for point in points]
    assert Features(space).snap(points) == pytest.approx(np.array(expected))


def some_inputs(rng, trials=15):
    row, percent = np.repeat(np.arange(trials), 3), np.tile([10, 33, 100], trials)
    return kernel.Inputs(rng.random((trials, 3)), np.arange(trials), row, percent)


def test_the_likelihoods_gradient_is_right():
    rng, parameter = np.random.default_rng(0), np.array([0, 1, 1])
    evidence = kernel._Evidence(some_inputs(rng), rng.normal(size=45), parameter)
    logs = kernel._prior(2)[0] + 0.5

    def cost(logs):
        return evidence.cost(kernel.Kernel(logs, parameter))

    slopes = [(cost(logs + h)[0] - cost(logs - h)[0]) / 2e-5 for h in 1e-5 * np.eye(len(logs))]
    assert cost(logs)[1] == pytest.approx(slopes, rel=1e-4, abs=1e-4)


def test_the_posterior_matches_the_textbook_formula():
    rng, k = np.random.default_rng(0), kernel.Kernel(kernel._prior(3)[0], np.arange(3))
    old, new, scores = some_inputs(rng), some_inputs(rng, 2), rng.normal(size=51)
    probes = kernel.Inputs.finals(rng.random((4, 3)), np.arange(100, 104))
    gain = np.linalg.solve(k.among(old + new), k(old + new, probes)).T
    variances = np.diag(k.among(probes) - gain @ k(old + new, probes))

    posterior = Posterior(k, old, scores[:45]).given(new, scores[45:])
    means, deviations = posterior.finals(probes.features)
    assert means == pytest.approx(gain @ scores)
    assert deviations**2 + k.scatter == pytest.approx(variances)
    assert posterior.each_at(probes)[1] ** 2 == pytest.approx(variances)


def test_expected_improvement_matches_scipy():
    from scipy.stats import norm

    z = np.array([-12.3, -3.21, 0, 1.234, 20])
    exact = np.log(2 * (norm.pdf(z) + z * norm.cdf(z)))
    assert numerics.log_expected_improvement(2 * z, 2.0) == pytest.approx(exact, abs=1e-3)

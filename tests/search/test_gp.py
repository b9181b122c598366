import numpy as np
import pytest
from search.tuning import choice, number, run, search_of, whole

from autoft.core.space import Param
from autoft.search.gp import Surrogate, kernel, numerics
from autoft.search.gp.features import Features
from autoft.search.gp.posterior import Posterior
from autoft.search.gp.roles import kind_of, kinds_of

THREE = number("x"), number("y"), number("idle")


def test_the_model_of_a_long_search_is_small_and_holds_the_best():
    search = search_of(strategy="random", evaluator="fulltrail")
    history, kept = search.history, Surrogate(curves=False)
    for _ in range(10):
        kept.model(run(search, lambda params: params["x"], 100).history)
    fresh = Surrogate(curves=False).model(history)
    assert len(fresh.trials) < 150 and search.best in fresh.trials
    probe = np.array([[0.2, 0.7]])
    assert fresh.posterior.of_new(probe) == kept.model(history).posterior.of_new(probe)


def test_snapping_agrees_with_the_space():
    space = search_of(
        number("deep", when={"size": [2, 3]}),
        whole("size", 1, 4, 2, when={"kind": "b"}),
        choice("kind", "a", "b", "c"),
        whole("batch", 4, 512, 8),
        number("step", 0.1, 0.75, 0.1, step=0.1),
        number("fixed", 2, 2, 2),
        number("decay", 0, 0.1, 0, scale="log"),
        whole("warmup", 0, 2000, 0, scale="log"),
    ).history.space
    points = np.random.default_rng(0).uniform(-1.2, 1.2, (300, 8))
    expected = [space.encode(space.decode(point)) for point in points]
    assert Features(space).snap(points) == pytest.approx(np.array(expected))


PRIOR = kernel.Prior(["learning rate", "category", "other"], np.arange(3))


def some_inputs(rng, trials=15):
    row, percent = np.repeat(np.arange(trials), 3), np.tile([10, 33, 100], trials)
    crashed = rng.random(len(row)) < 0.1
    return kernel.Inputs(rng.random((trials, 3)), np.arange(trials), row, percent, crashed)


def test_the_likelihoods_gradient_is_right():
    rng = np.random.default_rng(0)
    inputs, scores, logs = some_inputs(rng), rng.normal(size=45), PRIOR.logs + 0.5

    def cost(logs):
        return kernel.negative_log_likelihood(kernel.Kernel(PRIOR, np.exp(logs)), inputs, scores)

    slopes = [(cost(logs + h)[0] - cost(logs - h)[0]) / 2e-5 for h in 1e-5 * np.eye(len(logs))]
    assert cost(logs)[1] == pytest.approx(slopes, rel=1e-4, abs=1e-4)


def test_the_posterior_matches_the_textbook_formula():
    rng, k = np.random.default_rng(0), PRIOR.kernel()
    seen, scores = some_inputs(rng), rng.normal(size=45)
    new = kernel.Inputs.finals(rng.random((1, 3)), np.array([100])).at(np.array([20, 100]))
    gain = np.linalg.solve(k.among(seen), k(seen, new)).T
    covariance = k.among(new) - gain @ k(seen, new)

    posterior = Posterior(k, seen, scores)
    assert posterior.at(new)[1] == pytest.approx(covariance)
    smooth = covariance - kernel.pairs(k.own, new.percent, new.percent) - k.noise * np.eye(2)
    expected = [(gain @ scores)[1], smooth[1, 1], smooth[0, 0], smooth[0, 1]]
    assert np.ravel(posterior.of_new(new.features, 20)) == pytest.approx(expected)


def test_expected_improvement_matches_its_integral():
    from scipy.stats import norm

    means = np.array([-8.0, -1.0, 0.0, 2.5])
    exact = [norm(mean, 2).expect(lambda x: x, lb=0) for mean in means]
    assert numerics.expected_improvement(means, np.array(2.0)) == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("learning rate", "lr LR learning-rate optimizer.lr learningRate head_lr lr_backbone"),
        ("regularizer", "weight_decay lora_dropout hidden_dropout_prob label_smoothing_factor"),
        ("length", "epochs num_train_epochs trainer.max_epochs max_steps"),
        ("capacity", "lora_r lora.rank num_layers hidden_size"),
        ("other", "lr_decay min_lr lr_warmup_steps warmup_epochs solr batch_size factor x"),
    ],
)
def test_a_name_gives_a_role(role, names):
    assert {kind_of(Param(name, "float", low=1, high=2)) for name in names.split()} == {role}


@pytest.mark.parametrize(
    ("second", "kinds"),
    [("b", ["maybe a rate", "maybe a rate", "other"]), ("lr", ["other", "learning rate", "other"])],
)
def test_without_a_named_rate_any_wide_log_range_may_be_it(second, kinds):
    wide = [number(name, 1e-6, 1e-2, 1e-4, scale="log") for name in ("a", second)]
    assert kinds_of(search_of(*wide, number("c")).history.space) == kinds
